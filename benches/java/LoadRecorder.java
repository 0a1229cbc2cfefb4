import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;

/**
 * Writes down which of a project's classes each test class loads. Its arguments are the name of a
 * runner, a results folder, the project's part of the class path, and the names of classes.
 *
 * <p>A new loader for each class loads what a new JVM would, at a small part of the cost.
 */
final class LoadRecorder extends URLClassLoader {
    private final Set<String> loaded = new ConcurrentSkipListSet<>();

    private LoadRecorder(URL[] project) {
        super(project);
    }

    public static void main(String[] args) throws Exception {
        Runner runner = (Runner) Class.forName(args[0]).getDeclaredConstructor().newInstance();
        String[] folders = args[2].split(File.pathSeparator);
        URL[] project = new URL[folders.length];
        for (int i = 0; i < folders.length; i++) {
            project[i] = new File(folders[i]).toURI().toURL();
        }
        for (int i = 3; i < args.length; i++) {
            LoadRecorder loader = new LoadRecorder(project);
            Thread.currentThread().setContextClassLoader(loader);
            runner.run(loader.loadClass(args[i]));
            Files.write(Paths.get(args[1], args[i]), loader.loaded);
        }
        // Tests may leave threads running.
        System.exit(0);
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        Class<?> found = super.findClass(name);
        loaded.add(name);
        return found;
    }
}
