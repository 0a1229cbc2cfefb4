package furrow.reset;

import jdk.internal.vm.annotation.Hidden;

/** Reads the stack, and tells from it whom a look at a file, a resource or a variable is for. */
public final class Callers {
    /** For the running test class. */
    static final int CURRENT = 0;
    /** For code that outlives a reset, and may keep what it finds. */
    static final int LASTING = 1;
    /** For the class loader or a tool, whose inputs are accounted for in other ways. */
    static final int NOBODY = 2;

    private static final ClassLoader PLATFORM = platformLoader();

    /** Where HotSpot keeps the classes of a backtrace's innermost 32 frames. */
    private static final int FRAME_CLASSES = 2;

    private static final long BACKTRACE = Internals.UNSAFE.objectFieldOffset(Throwable.class, "backtrace");

    // Each list holds the starts of class names.
    private static final String[] TOOLS = {"org.jacoco.agent.", "net.bytebuddy.agent.", "sun.tools.attach."};
    private static final String[] MOCKING_LIBRARIES = {"org.mockito.", "net.bytebuddy.", "org.objenesis."};
    private static final String CLASS_LOADER = "jdk.internal.loader.BuiltinClassLoader";
    /** It looks up the same resources for every class, which are cheaper to note once. */
    private static final String LAUNCHER = "org.junit.platform.";

    /** The parts of the JDK that keep nothing, or only in fields that are restored. */
    private static final String[] FORGETFUL = {
        "java.io.", "java.lang.", "java.net.", "java.nio.", "java.util.", "java.security.AccessController",
        "javax.xml.", "javax.imageio.ImageIO", "javax.imageio.stream.", "com.sun.imageio.", "com.sun.org.apache.",
        "jdk.internal.loader.", "jdk.internal.module.", "jdk.internal.reflect.", "jdk.nio.zipfs.", "jdk.xml.",
        "sun.net.www.", "sun.nio.", "java.beans.", "com.sun.beans.", "furrow.",
    };
    /** The exceptions to that. */
    private static final String[] MINDFUL = {
        "java.util.Currency", "java.util.logging.LogManager", "java.util.prefs.", "sun.nio.fs.MimeTypes",
    };

    private Callers() {}

    /** Runs this class's initializer while no hook can call back into it. */
    public static void initialize() {}

    /**
     * The classes of the innermost frames, up to the first null. The backtrace is read raw, which is ten
     * times as fast as making its elements.
     */
    @Hidden
    public static Object[] frames() {
        Object[] backtrace = (Object[]) Internals.UNSAFE.getReference(new Throwable(), BACKTRACE);
        return backtrace == null ? new Object[0] : (Object[]) backtrace[FRAME_CLASSES];
    }

    public static boolean isJdk(Class<?> type) {
        ClassLoader loader = type.getClassLoader();
        return loader == null || loader == PLATFORM;
    }

    /** These stay initialized. */
    public static boolean isMockingLibrary(Class<?> type) {
        return startsWithAny(type.getName(), MOCKING_LIBRARIES);
    }

    public static boolean startsWithAny(String name, String[] prefixes) {
        for (String prefix : prefixes) {
            if (name.startsWith(prefix)) {
                return true;
            }
        }
        return false;
    }

    /** {@code isFile} if the class loader's own looks are of no interest. */
    static int purpose(boolean isFile) {
        boolean lasts = false;
        for (Object frame : frames()) {
            Class<?> type = (Class<?>) frame;
            if (type == null) {
                break;
            }
            String name = type.getName();
            if (startsWithAny(name, TOOLS) || isFile && name.startsWith(CLASS_LOADER)) {
                return NOBODY;
            }
            boolean initializing = Internals.UNSAFE.shouldBeInitialized(type);
            if (!isJdk(type)) {
                boolean keeps = isMockingLibrary(type) || initializing && name.startsWith("org.junit.")
                        || !isFile && name.startsWith(LAUNCHER);
                return lasts || keeps ? LASTING : CURRENT;
            }
            lasts |= initializing || !startsWithAny(name, FORGETFUL) || startsWithAny(name, MINDFUL);
        }
        return LASTING;
    }

    /**
     * Whether the JVM may be looking for a class to resolve a constant, and so will remember a failure.
     * It is not if the request came through {@code Class.forName} or another loader.
     */
    static boolean mayBeResolving() {
        int loaders = 0;
        for (Object frame : frames()) {
            Class<?> type = (Class<?>) frame;
            if (type == Class.class || type == ClassLoader.class && ++loaders > 1) {
                return false;
            } else if (type == null || !isJdk(type)) {
                return type == null || !ClassLoader.class.isAssignableFrom(type);
            }
        }
        return true;
    }

    private static ClassLoader platformLoader() {
        ClassLoader loader = ClassLoader.getSystemClassLoader();
        while (loader.getParent() != null) {
            loader = loader.getParent();
        }
        return loader;
    }
}
