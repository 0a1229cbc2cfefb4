import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.CodeSigner;
import java.security.CodeSource;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Loads the project's classes with tracing. A new loader gives them new static state. */
final class TracingLoader extends URLClassLoader {
    private static final Map<Path, byte[]> TRACED = new ConcurrentHashMap<>();

    private final List<Path> folders;
    private final Map<String, byte[]> replaced = new HashMap<>();
    private final Set<String> defined = ConcurrentHashMap.newKeySet();

    TracingLoader(List<Path> folders) throws IOException {
        super(new URL[0], TracingLoader.class.getClassLoader());
        this.folders = folders;
        for (Path folder : folders) {
            addURL(folder.toUri().toURL());
        }
    }

    /** Whether the class came from one of the project's class files. */
    static boolean defined(Class<?> type) {
        ClassLoader loader = type.getClassLoader();
        return loader instanceof TracingLoader
                && ((TracingLoader) loader).defined.contains(type.getName());
    }

    void replace(String name, Path file) {
        replaced.put(name, trace(file));
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        for (int i = 0; i < folders.size(); i++) {
            Path file = folders.get(i).resolve(name.replace('.', '/') + ".class");
            if (TRACED.containsKey(file) || Files.exists(file)) {
                byte[] original = TRACED.computeIfAbsent(file, TracingLoader::trace);
                byte[] bytes = replaced.getOrDefault(name, original);
                defined.add(name);
                CodeSource source = new CodeSource(getURLs()[i], (CodeSigner[]) null);
                return defineClass(name, bytes, 0, bytes.length, source);
            }
        }
        throw new ClassNotFoundException(name);
    }

    private static byte[] trace(Path file) {
        try {
            return Tracing.addTo(Files.readAllBytes(file));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
