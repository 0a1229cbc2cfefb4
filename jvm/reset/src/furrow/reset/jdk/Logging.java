package furrow.reset.jdk;

import furrow.reset.Callers;
import furrow.reset.Doubts;
import furrow.reset.Hook;
import furrow.reset.Internals;
import java.io.IOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodType;
import java.lang.ref.Reference;
import java.util.Map;
import java.util.logging.LogManager;
import java.util.logging.Logger;

/**
 * Restores {@code java.util.logging} after a class that made or changed a logger, or that logged to
 * the root's handlers, which hold on to that class's {@code System.err}.
 */
final class Logging extends Hook {
    /** Libraries that stay initialized, and so keep their loggers. */
    private static final String[] KEPT_LIBRARIES = {"org.junit", "org.mockito", "net.bytebuddy"};

    private static volatile boolean touched;
    private static MethodHandle disposer;

    static void addHooks() {
        new Logging()
                .onEntry("java/util/logging/Logger", "set", "addHandler(", "removeHandler(")
                .onEntry("java/util/logging/LogManager", "<clinit>", "addLogger(", "reset(", "readConfiguration(",
                        "updateConfiguration(", "addConfigurationListener(", "initializeGlobalHandlers(");
    }

    @Override
    protected Object run(Object result, Object[] arguments) {
        touched = true;
        return result;
    }

    /** Closes every handler, as the log manager does when the JVM exits. */
    static void closeHandlers() {
        if (!touched) {
            return;
        }
        LogManager manager = LogManager.getLogManager();
        if (manager.getClass() == LogManager.class) {
            manager.reset();
        } else {
            Doubts.retire("used the log manager " + manager.getClass().getName());
            touched = false;
        }
    }

    static void restore() {
        if (!touched) {
            return;
        }
        LogManager manager = LogManager.getLogManager();
        try {
            ((Map<?, ?>) Slot.read(manager, "listeners")).clear();
            restoreLoggers(manager);
            readConfiguration(manager);
        } catch (Throwable failure) {
            Doubts.retire("left logging in a state that could not be restored: " + failure);
        }
        touched = false;
    }

    /** Forgets the application's loggers. Levels and handlers are left to the configuration. */
    private static void restoreLoggers(LogManager manager) throws Throwable {
        Map<?, ?> ofJdk = (Map<?, ?>) Slot.read(manager, "systemContext.namedLoggers");
        Map<?, ?> named = (Map<?, ?>) Slot.read(manager, "userContext.namedLoggers");
        for (Map.Entry<?, ?> entry : named.entrySet()) {
            String name = (String) entry.getKey();
            boolean shared = name.isEmpty() || name.equals(Logger.GLOBAL_LOGGER_NAME);
            Logger logger = (Logger) ((Reference<?>) entry.getValue()).get();
            if (logger == null || !shared && !ofJdk.containsKey(name) && !Callers.startsWithAny(name, KEPT_LIBRARIES)) {
                dispose(entry.getValue());
            } else if (shared && logger.getResourceBundleName() != null) {
                Doubts.retire("gave the root or global logger a resource bundle");
            }
        }
        for (Object reference : named.values()) {
            Logger logger = (Logger) ((Reference<?>) reference).get();
            if (logger != null) {
                logger.setFilter(null);
                logger.setUseParentHandlers(true);
                restoreParent(manager, logger);
            }
        }
    }

    private static void restoreParent(LogManager manager, Logger logger) {
        Logger parent = null;
        for (String name = logger.getName(); parent == null && !name.isEmpty(); parent = manager.getLogger(name)) {
            name = name.substring(0, Math.max(0, name.lastIndexOf('.')));
        }
        if (parent != null && parent != logger.getParent()) {
            logger.setParent(parent);
        }
    }

    private static void dispose(Object reference) throws Throwable {
        if (disposer == null) {
            disposer = Internals.LOOKUP.findVirtual(reference.getClass(), "dispose", MethodType.methodType(void.class))
                    .asType(MethodType.methodType(void.class, Object.class));
        }
        disposer.invokeExact(reference);
    }

    private static void readConfiguration(LogManager manager) {
        if (System.getProperty("java.util.logging.config.class") == null) {
            try {
                manager.readConfiguration();
            } catch (IOException unreadable) {
                // A fresh JVM goes on without a configuration too.
            }
            if (manager.getProperty("config") == null) {
                return;
            }
        }
        Doubts.retire("ran under a logging configuration class");
    }
}
