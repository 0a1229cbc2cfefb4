package furrow.reset.jdk;

import furrow.reset.Internals;
import java.util.HashMap;
import java.util.Map;

/**
 * The JDK's state that is a matter of fields: which to restore, which to watch, and which calls to
 * give up on. Fields are written as for {@link Slot#at}, and methods as for a hook.
 */
final class Inventory {
    static final int RELEASE = Integer.parseInt(System.getProperty("java.specification.version"));

    private static final String INITIALIZER = "<clinit>";

    private final Map<String, Class<?>> loaded = new HashMap<>(2048);

    Inventory(Class<?>[] loadedClasses) {
        for (Class<?> type : loadedClasses) {
            loaded.put(type.getName(), type);
        }
    }

    void addHooks() {
        language();
        concurrency();
        network();
        security();
        management();
        services();
        desktop();
    }

    private void language() {
        restore("java.lang.System", "props* in out err");
        restore("java.lang.ProcessEnvironment", "theEnvironment*");
        restore("java.util.Locale", "defaultLocale defaultDisplayLocale defaultFormatLocale");
        restore("java.util.TimeZone", "defaultTimeZone");
        restore("sun.util.locale.provider.TimeZoneNameUtility", "cachedZoneData* cachedDisplayNames*");
        restore("java.time.format.DateTimeFormatterBuilder$ZoneTextPrinterParser", "cache*");
        restore("java.util.ResourceBundle", "cacheList*");
        restore("java.nio.charset.Charset", "cache1 cache2");
        restore("java.nio.file.spi.FileSystemProvider", "installedProviders loadingProviders:Z");
        restore("java.io.ObjectInputFilter$Config",
                "serialFilter serialFilterFactory filterFactoryNoReplace.value:I");
        if (RELEASE >= 25) {
            restoreFrom("java.lang.IO", "br", "reader(");
        }
        watch("java.io.FileDescriptor", "in.fd:I out.fd:I err.fd:I", "closed a standard stream");
        watch("java.time.zone.ZoneRulesProvider", "PROVIDERS*", "registered time zone rules");
        retire("sun.misc.Signal", "set a signal handler", "handle(");
        if (RELEASE >= 21) {
            retire("jdk.internal.loader.RawNativeLibraries", "called native code", "load(");
        }
    }

    private void concurrency() {
        restore("java.lang.Thread", "defaultUncaughtExceptionHandler");
        restore("java.util.Timer", "nextSerialNumber.value:I");
        restore("java.util.concurrent.Executors$DefaultThreadFactory", "poolNumber.value:I");
        restore("java.util.concurrent.ForkJoinPool", "poolIds:I");
        if (RELEASE >= 19) {
            restore("java.lang.Thread$ThreadNumbering", "next:I");
            watch("java.util.concurrent.ForkJoinPool", "common.parallelism:I", "resized the common pool");
        } else {
            restore("java.lang.Thread", "threadInitNumber:I");
        }
    }

    private void network() {
        restore("java.net.URL", "factory handlers*");
        restore("java.net.URLConnection", "factory handlers* fileNameMap defaultCaching*"
                + " defaultUseCaches:Z defaultAllowUserInteraction:Z");
        restore("java.net.HttpURLConnection", "followRedirects:Z");
        restore("java.net.ProxySelector", "theProxySelector");
        restore("java.net.InetAddress", "cache* expirySet* cachedLocalHost");
        restoreFrom("java.net.Authenticator", "theAuthenticator", "setDefault(");
        restoreFrom("java.net.CookieHandler", "cookieHandler", "setDefault(");
        restoreFrom("java.net.ResponseCache", "theResponseCache", "setDefault(");
        restoreFrom("java.net.Socket", "factory", "setSocketImplFactory(");
        restoreFrom("java.net.ServerSocket", "factory", "setSocketFactory(");
        restoreFrom("java.net.DatagramSocket", "factory", "setDatagramSocketImplFactory(");
        restore("sun.net.www.http.HttpClient", "kac*");
        restore("sun.net.www.protocol.jar.JarFileFactory", "fileCache* urlCache*");
        restoreEach("sun.net.www.protocol.http.AuthCacheImpl", "hashtable*");
    }

    private void security() {
        restore("java.security.Security", "props*");
        restore("sun.security.jca.Providers", "providerList");
        restore("sun.security.x509.AlgorithmId", "aliasOidsTable");
        restoreFrom("sun.security.jca.JCAUtil", "def", "getDefSecureRandom(");
        restoreFrom("javax.net.ssl.SSLContext", "defaultContext", "setDefault(", "getDefault(");
        restore("javax.net.ssl.HttpsURLConnection", "defaultHostnameVerifier defaultSSLSocketFactory");
        restoreFrom("javax.security.auth.login.Configuration", "configuration",
                "setConfiguration(", "getConfiguration(");
        if (RELEASE < 24) {
            restore("java.security.Policy", "policyInfo");
        }
        retireIfForeign("java.security.Provider", "changed one of the JDK's security providers",
                "put(", "putAll(", "putIfAbsent(", "remove(", "replace", "compute", "merge(", "clear(", "load(");
        retire("java.security.IdentityScope", "set the system's identity scope", "setSystemScope(");
        retire("sun.security.krb5.Config", "used Kerberos", "getInstance(", "refresh(");
    }

    private void management() {
        String factory = "java.lang.management.ManagementFactory";
        restore(factory, "platformMBeanServer");
        // This finds a server only if an agent made it before the tests, so that it has to stay.
        watch(factory, "platformMBeanServer.mbsInterceptor.repository.nbElements:I", "left an MBean registered");
        restore("javax.management.MBeanServerFactory", "builder mBeanServerList*");
        retire("sun.management.NotificationEmitterSupport", "listened to the JVM's MBeans", "addNotificationListener(");
        String reason = "changed a setting of the JVM";
        retire("sun.management.ThreadImpl", reason, "setThreadContentionMonitoringEnabled(",
                "setThreadCpuTimeEnabled(", "setThreadAllocatedMemoryEnabled(");
        retire("sun.management.MemoryImpl", reason, "setVerbose(");
        retire("sun.management.ClassLoadingImpl", reason, "setVerbose(");
        retire("sun.management.MemoryPoolImpl", reason, "setUsageThreshold(", "setCollectionUsageThreshold(");
        retire("com.sun.management.internal.HotSpotDiagnostic", reason, "setVMOption(");
    }

    private void services() {
        restore("java.sql.DriverManager",
                "registeredDrivers* driversInitialized:Z loginTimeout:I logWriter logStream");
        retire("javax.sql.rowset.spi.SyncFactory", "changed the row set providers", "register", "unregister", "set");
        afterInitializer("java.util.logging.Level",
                new Fields("java.util.logging.Level$KnownLevel", "nameToLevels* intToLevels*", null));
        restore("java.util.logging.FileHandler", "locks*");
        if (RELEASE >= 22) {
            restoreFrom("jdk.xml.internal.JdkXmlConfig", "INSTANCE", "getInstance(");
        }
        restore("javax.naming.spi.NamingManager", "initctx_factory_builder FACTORIES_CACHE!");
        restore(RELEASE >= 20 ? "com.sun.naming.internal.NamingManagerHelper" : "javax.naming.spi.NamingManager",
                "object_factory_builder");
        restore("com.sun.naming.internal.ResourceManager", "propertiesCache* factoryCache* urlFactoryCache*");
        retire("java.util.prefs.Preferences", "used the preferences store", INITIALIZER);
        retire("sun.rmi.runtime.Log", "used RMI", INITIALIZER);
        retire("java.rmi.server.RMISocketFactory", "used RMI", "set");
        retire("java.rmi.server.LogStream", "used RMI", "setDefaultStream(");
    }

    private void desktop() {
        restoreEach("java.beans.ThreadGroupContext",
                "beanInfoCache beanInfoFinder propertyEditorFinder isDesignTime:Z isGuiAvailable");
        restore("com.sun.beans.introspect.ClassInfo", "CACHE!");
        restore("com.sun.beans.finder.MethodFinder", "CACHE!");
        restore("com.sun.beans.finder.ConstructorFinder", "CACHE!");
        restoreFrom("java.awt.GraphicsEnvironment", "headless defaultHeadless", "getHeadlessProperty(");
        restoreEach("javax.imageio.ImageIO$CacheInfo", "useCache:Z cacheDirectory");
        restoreFrom("com.sun.imageio.stream.StreamCloser", "streamCloser toCloseQueue", "addToQueue(");
        retireIfForeign("javax.imageio.spi.ServiceRegistry", "changed the image plug-ins",
                "register", "deregister", "setOrdering(", "unsetOrdering(");
        retire("java.awt.GraphicsEnvironment", "registered a font", "registerFont(", "prefer");
        retire("javax.print.PrintServiceLookup", "registered a print service", "register");
        String reason = "used AWT or Swing";
        retire("java.awt.Toolkit", reason, "getDefaultToolkit(");
        retire("java.awt.Component", reason, INITIALIZER);
        retire("java.awt.KeyboardFocusManager", reason, INITIALIZER);
        retire("java.awt.datatransfer.SystemFlavorMap", reason, "add", "set");
        retire("javax.swing.SwingUtilities", reason, "appContextPut(");
        retire("javax.swing.UIManager", reason, INITIALIZER);
        retire("javax.swing.text.StyleContext", reason, INITIALIZER);
        retire("javax.swing.text.html.parser.DTD", reason, "putDTDHash(");
        retire("javax.swing.plaf.metal.MetalLookAndFeel", reason, "setCurrentTheme(");
    }

    /** Static fields go back to what the class's initializer left in them. */
    private void restore(String owner, String fields) {
        afterInitializer(owner, new Fields(owner, fields, null));
    }

    /** For a class that may have no initializer: static fields go back to before the first call. */
    private void restoreFrom(String owner, String fields, String... methods) {
        Fields statics = new Fields(owner, fields, null);
        if (isInitialized(owner)) {
            statics.saveStatics();
        } else {
            statics.onEntry(internalName(owner), methods);
        }
    }

    /** For a class with few instances: the fields of each go back to what its constructor left. */
    private static void restoreEach(String owner, String fields) {
        new Fields(null, fields, null).onReturn(internalName(owner), "<init>");
    }

    private void watch(String owner, String fields, String reason) {
        afterInitializer(owner, new Fields(owner, fields, reason));
    }

    private static void retire(String owner, String reason, String... methods) {
        new Tripwire(reason, false).onEntry(internalName(owner), methods);
    }

    private static void retireIfForeign(String owner, String reason, String... methods) {
        new Tripwire(reason, true).onEntry(internalName(owner), methods);
    }

    private void afterInitializer(String type, Fields statics) {
        if (isInitialized(type)) {
            statics.saveStatics();
        } else {
            statics.onReturn(internalName(type), INITIALIZER);
        }
    }

    boolean isInitialized(String name) {
        Class<?> type = loaded.get(name);
        return type != null && !Internals.UNSAFE.shouldBeInitialized(type);
    }

    private static String internalName(String name) {
        return name.replace('.', '/');
    }
}
