package furrow.reset.jdk;

import static furrow.reset.Callers.isJdk;
import static furrow.reset.Callers.startsWithAny;

import furrow.reset.Callers;
import furrow.reset.Internals;
import java.util.Iterator;
import java.util.Map;
import java.util.Optional;
import java.util.Spliterator;

/** Tells the JDK's classes and calls from those of the application. */
final class Origin {
    private static final ClassLoader PLATFORM = (ClassLoader) builtInLoader("PLATFORM_LOADER");
    static final ClassLoader APPLICATION = (ClassLoader) builtInLoader("APP_LOADER");

    /** Classes that only pass a call on, by the start of their names. */
    private static final String[] GO_BETWEENS = {
        "java.security.Security", "java.security.AccessController", "java.util.stream.",
        "java.lang.reflect.Method", "jdk.internal.reflect.Native", "jdk.internal.reflect.Delegating",
        "jdk.internal.reflect.Direct", "java.util.concurrent.Executors",
        "java.util.concurrent.ScheduledThreadPoolExecutor",
    };

    private Origin() {}

    /** Runs this class's initializer while no hook can call back into it. */
    static void initialize() {
        Callers.initialize();
    }

    /** Finds a class of the JDK without initializing it. */
    static Class<?> jdkClass(String name) {
        try {
            return Class.forName(name, false, PLATFORM);
        } catch (ClassNotFoundException missing) {
            throw new IllegalStateException("this JDK has no " + name, missing);
        }
    }

    /** Whether the JDK called the method whose hook is running. */
    static boolean callerIsJdk() {
        Class<?> caller = caller();
        return caller == null || isJdk(caller);
    }

    /** Whether the caller stays initialized, as the JDK and Mockito do, and so may keep what it learns. */
    static boolean callerOutlivesReset() {
        Class<?> caller = caller();
        return caller == null || isJdk(caller) || Callers.isMockingLibrary(caller);
    }

    /** Null if unknown. */
    private static Class<?> caller() {
        Class<?> hooked = null;
        for (Object frame : Callers.frames()) {
            Class<?> type = (Class<?>) frame;
            if (type == null) {
                break;
            } else if (!isJdk(type)) {
                return type;
            } else if (type.getName().startsWith("furrow.")) {
                continue;
            } else if (hooked == null) {
                hooked = type;
            }
            boolean initializing = Internals.UNSAFE.shouldBeInitialized(type);
            if (initializing || type != hooked && !isGoBetween(type)) {
                return type;
            }
        }
        return null;
    }

    private static boolean isGoBetween(Class<?> type) {
        if (type == System.class || type == Boolean.class || type == Integer.class || type == Long.class) {
            return true;
        }
        // As in `names.forEach(System::getProperty)`, where the caller has no frame of its own.
        boolean container = Map.class.isAssignableFrom(type)
                || Iterable.class.isAssignableFrom(type)
                || Iterator.class.isAssignableFrom(type)
                || Spliterator.class.isAssignableFrom(type);
        return container && type.getName().startsWith("java.")
                || type == Optional.class
                || startsWithAny(type.getName(), GO_BETWEENS);
    }

    private static Object builtInLoader(String field) {
        Class<?> loaders = jdkClass("jdk.internal.loader.ClassLoaders");
        return Internals.get(loaders, loaders, field);
    }
}
