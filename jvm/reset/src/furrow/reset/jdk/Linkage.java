package furrow.reset.jdk;

import static furrow.reset.Internals.UNSAFE;

import furrow.reset.Doubts;
import furrow.reset.Hook;
import java.io.File;
import java.io.IOException;
import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;

/**
 * What a JVM gains and can never lose: native libraries, class path entries, opened packages and
 * classes that an agent has changed.
 */
final class Linkage extends Hook {
    private static final Collection<?> LIBRARIES =
            (Collection<?>) Slot.read(Origin.jdkClass("jdk.internal.loader.NativeLibraries"), "loadedLibraryNames");
    private static final List<?> CLASS_PATH = (List<?>) Slot.read(Origin.APPLICATION, "ucp.path");
    private static final String JDK_LIBRARY_FOLDER = System.getProperty("sun.boot.library.path");

    private static final Class<?> MODULE = Origin.jdkClass("java.lang.Module");
    private static final long MODULE_NAME = UNSAFE.objectFieldOffset(MODULE, "name");
    private static final long MODULE_LAYER = UNSAFE.objectFieldOffset(MODULE, "layer");
    private static final long MODULE_LOADER = UNSAFE.objectFieldOffset(MODULE, "loader");
    private static final Class<?> MODULE_CHANGES = Origin.jdkClass("java.lang.Module$ReflectionData");

    private static Object[] knownLibraries;
    private static int knownEntries;
    private static int knownOpenings;

    static void addHooks() {
        new Linkage().onEntry("sun/instrument/InstrumentationImpl", "addTransformer(", "redefineClasses(");
    }

    @Override
    protected Object run(Object result, Object[] arguments) {
        // The classes that Mockito changes behave as before once its mocks are cleared.
        boolean isMockito = arguments[1] != null && arguments[1].getClass().getName().startsWith("org.mockito.");
        if (JdkState.testsHaveBegun && !isMockito) {
            Doubts.retire("changed classes through a Java agent");
        }
        return result;
    }

    static void remember() {
        knownLibraries = libraries();
        knownEntries = CLASS_PATH.size();
        knownOpenings = openings();
    }

    static void check() {
        if (LIBRARIES.size() != knownLibraries.length) {
            checkLibraries();
        }
        for (; knownEntries < CLASS_PATH.size(); knownEntries++) {
            String entry = CLASS_PATH.get(knownEntries).toString();
            // Mockito attaches this agent once, and stays initialized.
            if (!entry.contains("byte-buddy-agent") && !entry.contains("byteBuddyAgent")) {
                Doubts.retire("added " + entry + " to the class path");
            }
        }
        if (openings() != knownOpenings) {
            Doubts.retire("opened or exported a module's package");
        }
    }

    private static Object[] libraries() {
        synchronized (LIBRARIES) {
            return LIBRARIES.toArray();
        }
    }

    private static void checkLibraries() {
        List<Object> known = Arrays.asList(knownLibraries);
        knownLibraries = libraries();
        for (Object library : knownLibraries) {
            File file = new File((String) library);
            if (!known.contains(library) && !isJdkLibrary(file)) {
                // Native code reads and writes statics without passing their guards.
                String reason = "loaded the native library " + file.getName();
                Doubts.distrust(reason);
                Doubts.retire(reason);
            }
        }
    }

    private static boolean isJdkLibrary(File library) {
        File folder = library.getParentFile();
        try {
            // A library that is linked into the launcher has no folder.
            return folder == null || folder.equals(new File(JDK_LIBRARY_FOLDER).getCanonicalFile());
        } catch (IOException unresolved) {
            return false;
        }
    }

    /**
     * A count that grows when a package is exported or opened to the application. Proxies and Mockito
     * open packages too, but only to modules of their own.
     */
    private static int openings() {
        Map<?, ?> pairs = (Map<?, ?>) Slot.read(MODULE_CHANGES, "exports.map");
        if (pairs == null) {
            return 0;
        }
        int count = 0;
        for (Map.Entry<?, ?> pair : pairs.entrySet()) {
            Object from = ((Reference<?>) pair.getKey()).get();
            Object to = ((Reference<?>) Slot.read(pair.getKey(), "peer")).get();
            if (from != null && to != null && isInLayer(from) && !isRecorder(from) && isApplication(to)) {
                for (Object open : ((Map<?, ?>) pair.getValue()).values()) {
                    count += (Boolean) open ? 2 : 1;
                }
            }
        }
        return count;
    }

    /** The flight recorder exports a package to any module that defines an event, as JUnit 6 does. */
    private static boolean isRecorder(Object module) {
        return "jdk.jfr".equals(UNSAFE.getReference(module, MODULE_NAME));
    }

    /** Proxies' modules are in none. The base module is older than its layer, and so does not refer to it. */
    private static boolean isInLayer(Object module) {
        return UNSAFE.getReference(module, MODULE_LAYER) != null
                || "java.base".equals(UNSAFE.getReference(module, MODULE_NAME));
    }

    /** The stand-ins for "all unnamed modules" and "everyone" have neither name nor loader. */
    private static boolean isApplication(Object module) {
        Object loader = UNSAFE.getReference(module, MODULE_LOADER);
        boolean unnamed = UNSAFE.getReference(module, MODULE_NAME) == null;
        return loader == Origin.APPLICATION ? unnamed || isInLayer(module) : loader == null && unnamed;
    }
}
