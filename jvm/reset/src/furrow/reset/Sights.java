package furrow.reset;

import static furrow.reset.Observation.ALL_VARIABLES;
import static furrow.reset.Observation.CHECKS;
import static furrow.reset.Observation.CREATES;
import static furrow.reset.Observation.EXTENDS;
import static furrow.reset.Observation.MADE_TEMPORARY;
import static furrow.reset.Observation.MEASURES;
import static furrow.reset.Observation.MISSING_CLASS;
import static furrow.reset.Observation.MOVES;
import static furrow.reset.Observation.READS;
import static furrow.reset.Observation.REPLACES;
import static furrow.reset.Observation.RESOURCE;
import static furrow.reset.Observation.UNOBSERVABLE;
import static furrow.reset.Observation.VARIABLE;

import java.io.File;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Map;

/** The places in the JDK through which a test learns of anything but the code that it runs. */
final class Sights extends Hook {
    // Kinds beyond those of an observation, which need a closer look first.
    private static final int SEEKS = 20;
    private static final int INSPECTS = 21;
    private static final int BEGINS_LOADING = 22;
    private static final int ENDS_LOADING = 23;
    private static final int OPENS_OUTPUT = 24;
    private static final int OPENS_CHANNEL = 25;
    private static final int READS_LINES = 26;
    private static final int HAS_PORT = 27;
    private static final int CONNECTS = 28;
    private static final int LOADS_LIBRARY = 29;

    private static final int RESULT = -1;
    private static final int LAST = Integer.MAX_VALUE;

    private static final long FILE_PATH = Internals.UNSAFE.objectFieldOffset(File.class, "path");
    private static final String NATIVE_CODE = "calls native code";
    private static final String NETWORK = "uses the network";

    /** A thread that is looking for a class file. Any other is found out by its stack, more slowly. */
    private static Thread loading;

    private final int kind;
    /** The argument that the hook is about. */
    private final int subject;
    private final String doubt;

    private Sights(int kind, int subject) {
        this.kind = kind;
        this.subject = subject;
        this.doubt = null;
    }

    private Sights(String doubt) {
        this.kind = UNOBSERVABLE;
        this.subject = RESULT;
        this.doubt = doubt;
    }

    static void addHooks() {
        classes();
        files();
        paths();
        process();
    }

    private static void classes() {
        String loader = "jdk/internal/loader/BuiltinClassLoader";
        new Sights(SEEKS, 1)
                .onEntry(loader, "loadClassOrNull(Ljava/lang/String;Z")
                .onEntry("java/lang/Class", "forName(Ljava/lang/Module;");
        new Sights(MISSING_CLASS, 1).onReturn(loader, "loadClassOrNull(Ljava/lang/String;Z");
        new Sights(MISSING_CLASS, 2).onReturn(loader, "findClass(Ljava/lang/String;Ljava/lang/String;");
        new Sights(SEEKS, 0).onEntry("java/lang/Class", "forName(Ljava/lang/String;");
        new Sights(BEGINS_LOADING, 0).onEntry(loader, "findClassOnClassPathOrNull(");
        new Sights(ENDS_LOADING, 0).onReturn(loader, "findClassOnClassPathOrNull(");
        new Sights(RESOURCE, LAST)
                .onEntry(loader, "findResource(Ljava/lang/String;", "findResources(", "findResourceAsStream(");
        new Sights(INSPECTS, 0).onEntry("java/lang/Class", "privateGet", "annotationData(", "getGenericInfo(",
                "getAnnotated", "getDeclaredClasses(", "getDeclaringClass(", "getEnclosingClass(",
                "getEnclosingConstructor(", "getEnclosingMethod(", "getNest", "getPermittedSubclasses(",
                "getRecordComponents(");
        new Sights(INSPECTS, 1).onEntry("java/lang/invoke/MethodHandles$Lookup", "find");
        new Sights(READS_LINES, 0).onEntry("java/lang/StackTraceElement", "getLineNumber(", "toString(");
    }

    private static void files() {
        String file = "java/io/File";
        new Sights(CHECKS, 0).onEntry(file, "exists(", "isFile(", "isDirectory(", "can", "delete(",
                "getCanonicalPath(", "lastModified(");
        new Sights(CREATES, 0).onEntry(file, "createNewFile(", "mkdir(");
        new Sights(MEASURES, 0).onEntry(file, "length(");
        new Sights(READS, 0).onEntry(file, "normalizedList(");
        new Sights(MOVES, 0).onEntry(file, "renameTo(");
        // A zip file that is open already is not opened again.
        new Sights(READS, 1)
                .onEntry("java/io/FileInputStream", "open(")
                .onEntry("java/io/RandomAccessFile", "open(")
                .onReturn("java/util/zip/ZipFile", "<init>(Ljava/io/File;ILjava/nio/charset/Charset;");
        new Sights(OPENS_OUTPUT, 1).onEntry("java/io/FileOutputStream", "open(");
        new Sights(MADE_TEMPORARY, RESULT)
                .onReturn(file, "createTempFile(")
                .onReturn("java/nio/file/TempFileHelper", "create(");
    }

    /** Every path of the default file system goes through the first method on its way to the kernel. */
    private static void paths() {
        String calls = "sun/nio/fs/UnixNativeDispatcher";
        String attributes = "(Lsun/nio/fs/UnixPath;Lsun/nio/fs/UnixFileAttributes;";
        new Sights(CHECKS, 0).onEntry(calls, "copyToNativeBuffer(");
        new Sights(MEASURES, 0).onEntry(calls, "stat" + attributes, "lstat" + attributes, "stat2" + attributes);
        new Sights(READS, 0).onEntry(calls, "opendir(", "link(");
        new Sights(MOVES, 0).onEntry(calls, "rename(");
        new Sights(CREATES, 0).onEntry(calls, "mkdir(");
        new Sights(OPENS_CHANNEL, 0).onEntry(calls, "open(");
        new Sights("reads a file's permissions").onEntry("sun/nio/fs/UnixFileAttributes", "permissions(");
        new Sights("opens files through a SecureDirectoryStream").onEntry(calls, "openat(", "fstatat(");
    }

    private static void process() {
        String environment = "java/lang/ProcessEnvironment$StringEnvironment";
        new Sights(VARIABLE, 1).onEntry(environment, "get(", "containsKey(");
        new Sights(ALL_VARIABLES, 0).onEntry(environment, "size(", "containsValue(", "keySet(", "entrySet(", "values(");
        // System.getenv() keeps the views that an earlier class asked for.
        for (String view : new String[] {"StringKeySet", "StringEntrySet", "StringValues"}) {
            new Sights(ALL_VARIABLES, 0).onEntry("java/lang/ProcessEnvironment$" + view, "size(", "iterator(", "contains(");
        }
        new Sights("starts a process").onEntry("java/lang/ProcessImpl", "start(");
        new Sights(LOADS_LIBRARY, 1).onEntry("java/lang/Runtime", "load0(", "loadLibrary0(");
        new Sights(NATIVE_CODE).onEntry("jdk/internal/foreign/abi/AbstractLinker", "downcallHandle(");
        new Sights(HAS_PORT, RESULT).onReturn("sun/nio/ch/Net", "localAddress(");
        new Sights(CONNECTS, 2).onEntry("sun/nio/ch/Net",
                "connect(Ljava/net/ProtocolFamily;Ljava/io/FileDescriptor;Ljava/net/InetAddress;");
        new Sights(NETWORK)
                .onEntry("sun/nio/ch/DatagramChannelImpl", "send(")
                .onEntry("sun/nio/ch/UnixDomainSockets", "connect(");
    }

    @Override
    protected Object run(Object result, Object[] arguments) {
        Object about = subject == RESULT ? result : arguments[Math.min(subject, arguments.length - 1)];
        switch (kind) {
            case SEEKS:
                if (about != null && !((String) about).startsWith("java.")) {
                    add(Observation.SOUGHT, (String) about);
                }
                break;
            case INSPECTS:
                if (about instanceof Class && ((Class<?>) about).getClassLoader() == Registry.LOADER) {
                    add(Observation.INSPECTED, ((Class<?>) about).getName());
                }
                break;
            case MISSING_CLASS:
                if (result == null && arguments[0] == Registry.LOADER) {
                    Observation.see(kind, (String) about);
                }
                break;
            case BEGINS_LOADING:
                loading = Thread.currentThread();
                break;
            case ENDS_LOADING:
                loading = null;
                break;
            case READS_LINES:
                Observation.readLineNumbers = true;
                break;
            case UNOBSERVABLE:
                Observation.see(kind, doubt);
                break;
            case ALL_VARIABLES:
                Observation.see(kind, "");
                break;
            default:
                if (about != null) {
                    look(about, arguments);
                }
        }
        return result;
    }

    private void look(Object about, Object[] arguments) {
        switch (kind) {
            case RESOURCE:
                if (arguments[0] == Registry.LOADER) {
                    Observation.see(kind, (String) about);
                }
                break;
            case VARIABLE:
                if (about instanceof String) {
                    Observation.see(kind, (String) about);
                }
                break;
            case OPENS_OUTPUT:
                Observation.see((Boolean) arguments[2] ? EXTENDS : REPLACES, (String) about);
                break;
            case OPENS_CHANNEL:
                OpenFlags.see(about.toString(), (Integer) arguments[1]);
                break;
            case HAS_PORT:
                Observation.OWN_PORTS.put(((InetSocketAddress) about).getPort(), Boolean.TRUE);
                break;
            case CONNECTS:
                InetAddress host = (InetAddress) about;
                boolean isHere = host.isLoopbackAddress() || host.isAnyLocalAddress();
                if (!isHere || !Observation.OWN_PORTS.containsKey(arguments[3])) {
                    Observation.see(UNOBSERVABLE, NETWORK);
                }
                break;
            case LOADS_LIBRARY:
                if (!Callers.isJdk((Class<?>) about)) {
                    Observation.see(UNOBSERVABLE, NATIVE_CODE);
                }
                break;
            default:
                // A subclass of File, or a mock, may have a getPath of its own.
                Object name = about instanceof File ? Internals.UNSAFE.getReference(about, FILE_PATH) : about;
                String text = name == null ? null : name.toString();
                if (text != null && !(loading == Thread.currentThread() && text.endsWith(".class"))) {
                    Observation.see(kind, text);
                }
        }
    }

    private static void add(Map<String, Boolean> names, String name) {
        if (!names.containsKey(name)) {
            names.put(name, Boolean.TRUE);
        }
    }

    /** Those of open(2), which differ between systems. */
    private static final class OpenFlags {
        private static final int WRITE_ONLY = constant("O_WRONLY");
        private static final int CREATE = constant("O_CREAT");
        private static final int EXCLUSIVE = constant("O_EXCL");
        private static final int TRUNCATE = constant("O_TRUNC");

        static void see(String path, int flags) {
            if ((flags & CREATE) == 0) {
                Observation.see(CHECKS, path);
            }
            if ((flags & EXCLUSIVE) != 0) {
                Observation.see(CREATES, path);
            } else if ((flags & TRUNCATE) != 0) {
                Observation.see(REPLACES, path);
            } else {
                Observation.see((flags & WRITE_ONLY) != 0 ? EXTENDS : READS, path);
            }
        }

        private static int constant(String name) {
            try {
                Class<?> constants = Class.forName("sun.nio.fs.UnixConstants", true, null);
                return Internals.UNSAFE.getInt(constants, Internals.UNSAFE.objectFieldOffset(constants, name));
            } catch (ClassNotFoundException missing) {
                throw new IllegalStateException(missing);
            }
        }
    }
}
