package furrow.reset.jdk;

import furrow.reset.Callers;
import furrow.reset.Doubts;
import furrow.reset.Hook;
import furrow.reset.Internals;
import java.security.Security;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Guards against the JDK's habit of reading a system or security property once and keeping it.
 *
 * <p>Any property that the JDK reads is taken to be kept, unless it is listed here. If the value
 * was a test's own, no class may follow. If a later class changes the property, the JDK will not
 * notice as it would in a fresh JVM, so that class's verdict is not trusted.
 */
final class PropertyWatch {
    /** Read anew at each use, or kept only in fields that are restored. By the start of the name. */
    private static final String[] NOT_KEPT = {
        "junit.", "furrow.", "user.timezone", "user.language.", "user.country.", "user.script.", "user.variant.",
        "javax.xml.", "jdk.xml.", "org.xml.sax.", "org.w3c.dom.", "entityExpansionLimit", "elementAttributeLimit",
        "maxOccurLimit", "http.proxy", "https.proxy", "ftp.proxy", "http.nonProxy", "ftp.nonProxy", "socksProxyHost",
        "socksProxyPort", "socksNonProxy", "proxyHost", "proxyPort", "java.protocol.handler.pkgs",
        "java.content.handler.pkgs", "java.awt.headless", "jdbc.drivers", "java.naming.",
        "java.util.logging.SimpleFormatter.format",
        "javax.management.builder.initial", "java.security.auth.login.config", "keystore.type",
        "ssl.KeyManagerFactory.algorithm", "ssl.TrustManagerFactory.algorithm",
    };
    /** The exception to the list above. */
    private static final String XML_SIGNATURES = "jdk.xml.dsig.";

    /** Finding out who reads a property takes microseconds, too long for a loop that polls one. */
    private static final int CHECKED_READS_PER_CLASS = 200;

    private static final PropertyWatch SYSTEM = new PropertyWatch(System.class, "system property ");
    private static volatile PropertyWatch security;
    private static volatile boolean running;

    private final Class<?> owner;
    private final long offset;
    private final String noun;
    private final Map<String, int[]> reads = new ConcurrentHashMap<>();
    private final Map<String, Boolean> kept = new ConcurrentHashMap<>();
    private volatile String[] keptForEarlierClasses = {};
    private volatile Map<Object, Object> original;

    private PropertyWatch(Class<?> owner, String noun) {
        this.owner = owner;
        this.offset = Internals.UNSAFE.objectFieldOffset(owner, "props");
        this.noun = noun;
    }

    static void addHooks(Inventory inventory) {
        if (inventory.isInitialized("java.security.Security")) {
            watchSecurity();
        } else {
            new Event(Event.SECURITY_READY).onReturn("java/security/Security", "<clinit>");
        }
        String properties = "java/util/Properties";
        new Event(Event.READ).onReturn(properties, "getProperty(Ljava/lang/String;)");
        new Event(Event.WRITE).onReturn(properties, "put", "remove(", "clear(", "replace", "compute", "merge(");
        new Event(Event.REPLACEMENT).onReturn("java/lang/System", "setProperties(");
        // These decide for good, partly in native code, whether there is a display.
        new Event(Event.DISPLAY)
                .onEntry("java/awt/Toolkit", "loadLibraries(")
                .onEntry("java/awt/image/ColorModel", "loadLibraries(")
                .onEntry("java/awt/GraphicsEnvironment", "getLocalGraphicsEnvironment(");
    }

    private static void watchSecurity() {
        PropertyWatch watch = new PropertyWatch(Security.class, "security property ");
        watch.beginClass();
        security = watch;
    }

    static void start() {
        SYSTEM.beginClass();
        if (security != null) {
            security.beginClass();
        }
        running = true;
    }

    static void stop() {
        // A write through a view, such as the key set, has no hook.
        SYSTEM.checkKept();
        if (security != null) {
            security.checkKept();
        }
        running = false;
    }

    private Properties current() {
        return (Properties) Internals.UNSAFE.getReference(owner, offset);
    }

    private void beginClass() {
        if (original == null) {
            original = new HashMap<>(current());
        }
        reads.clear();
        if (kept.size() != keptForEarlierClasses.length) {
            keptForEarlierClasses = kept.keySet().toArray(new String[0]);
        }
    }

    private void read(String name, Object value) {
        if (kept.containsKey(name) && isOriginal(name, value)) {
            return;
        }
        int[] count = reads.get(name);
        if (count == null) {
            boolean listed = Callers.startsWithAny(name, NOT_KEPT) && !name.startsWith(XML_SIGNATURES);
            count = new int[] {listed ? CHECKED_READS_PER_CLASS : 0};
            reads.put(name, count);
        }
        if (count[0] < CHECKED_READS_PER_CLASS) {
            count[0]++;
            if (Origin.callerOutlivesReset()) {
                keep(name, value);
            }
        }
    }

    private void keep(String name, Object value) {
        kept.put(name, Boolean.TRUE);
        if (!isOriginal(name, value)) {
            Doubts.retire("changed the " + noun + name + ", which the JDK or Mockito may have kept");
        }
    }

    private void checkKept() {
        for (String name : keptForEarlierClasses) {
            if (!isOriginal(name, current().getProperty(name))) {
                Doubts.distrust("changed the " + noun + name + ", which the JDK or Mockito read for an earlier class");
            }
        }
    }

    private boolean isOriginal(String name, Object value) {
        return Objects.equals(original.get(name), value);
    }

    private static final class Event extends Hook {
        static final int READ = 0;
        static final int WRITE = 1;
        static final int REPLACEMENT = 2;
        static final int DISPLAY = 3;
        static final int SECURITY_READY = 4;

        private final int kind;

        Event(int kind) {
            this.kind = kind;
        }

        @Override
        protected Object run(Object result, Object[] arguments) {
            if (kind == SECURITY_READY) {
                watchSecurity();
            } else if (!running) {
                return result;
            } else if (kind == REPLACEMENT) {
                SYSTEM.checkKept();
            } else if (kind == DISPLAY) {
                SYSTEM.keep("java.awt.headless", System.getProperty("java.awt.headless"));
            } else if (arguments[0] == SYSTEM.current()) {
                accessed(SYSTEM, result, arguments);
            } else if (security != null && arguments[0] == security.current()) {
                accessed(security, result, arguments);
            }
            return result;
        }

        private void accessed(PropertyWatch watch, Object result, Object[] arguments) {
            if (kind == READ) {
                watch.read((String) arguments[1], result);
            } else {
                watch.checkKept();
            }
        }
    }
}
