package furrow.reset.jdk;

import furrow.reset.Callers;
import furrow.reset.Doubts;
import furrow.reset.Hook;

/**
 * Retires the JVM when the JDK may have kept an application's service provider, which would live on
 * with its state while the statics of its class are reset.
 */
final class ServiceProviders extends Hook {
    /** Services that are looked up for each use, or kept only in fields that are restored. */
    private static final String[] NOT_KEPT = {
        "javax.xml.", "org.xml.", "org.w3c.", "java.sql.", "javax.sql.", "javax.script.", "javax.tools.",
        "javax.annotation.processing.", "javax.naming.spi.", "javax.security.auth.spi.", "javax.management.remote.",
        "javax.sound.", "java.nio.file.spi.FileSystemProvider", "java.nio.charset.spi.",
        "java.net.spi.URLStreamHandlerProvider", "java.net.ContentHandlerFactory", "java.util.spi.ToolProvider",
        "java.lang.Runnable", "java.util.function.", "java.util.concurrent.",
    };

    static void addHooks() {
        new ServiceProviders().onReturn("java/util/ServiceLoader$ProviderImpl", "get(");
    }

    @Override
    protected Object run(Object provider, Object[] arguments) {
        if (!Callers.isJdk(provider.getClass())) {
            Class<?> service = (Class<?>) Slot.read(arguments[0], "service");
            if (Callers.isJdk(service) && !Callers.startsWithAny(service.getName(), NOT_KEPT)) {
                Doubts.retire("gave the JDK a " + service.getName() + " to keep");
            }
        }
        return provider;
    }
}
