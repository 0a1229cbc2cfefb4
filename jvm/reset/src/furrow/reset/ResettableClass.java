package furrow.reset;

import java.lang.invoke.MethodHandle;
import jdk.internal.vm.annotation.DontInline;
import jdk.internal.vm.annotation.Hidden;

/** Initializes one class by the procedure of JVMS 5.5, and takes that back. */
final class ResettableClass {
    private static final long ENUM_CONSTANTS = Internals.UNSAFE.objectFieldOffset(Class.class, "enumConstants");
    private static final long ENUM_DIRECTORY =
            Internals.UNSAFE.objectFieldOffset(Class.class, "enumConstantDirectory");
    private static final long REFLECTION_DATA = Internals.UNSAFE.objectFieldOffset(Class.class, "reflectionData");

    final int number;
    private final String name;

    /** Set when the class is loaded, as are the two fields after it. */
    volatile StaticFields fields;
    private int[] parents;
    private boolean hasInitializer;

    /** Known once the JVM has made its own, idle call of the static initializer. */
    volatile int initializerSlot = -1;

    private volatile Class<?> type;
    private MethodHandle initializer;

    private volatile Thread initializing;
    private volatile boolean ready;
    private volatile Error failure;

    ResettableClass(int number, String name) {
        this.number = number;
        this.name = name;
    }

    void define(boolean hasInitializer, int[] parents, StaticFields fields) {
        // A retransformation describes the class again.
        if (this.fields == null) {
            this.hasInitializer = hasInitializer;
            this.parents = parents;
            this.fields = fields;
        }
    }

    boolean isStale() {
        return !ready && initializing != Thread.currentThread();
    }

    boolean isSupertypeOf(Class<?> other) {
        return fields != null && load().isAssignableFrom(other);
    }

    @Hidden
    @DontInline
    void initialize() {
        if (!isStale() || !prepare() || !claim()) {
            return;
        }
        try {
            for (int parent : parents) {
                Guard.check(parent);
            }
            runInitializer();
            ready = true;
            Guard.setReady(number, true);
        } catch (Error thrown) {
            failure = thrown;
            throw thrown;
        } finally {
            synchronized (this) {
                initializing = null;
                notifyAll();
            }
        }
    }

    /** Empties the statics at once, so that what they held can be collected. */
    synchronized void reset() {
        if (initializing != null) {
            Doubts.retire("left " + name + " half initialized");
            return;
        }
        Guard.setReady(number, false);
        ready = false;
        failure = null;
        fields.clear();
        if (type.getSuperclass() == Enum.class) {
            Internals.UNSAFE.putReference(type, ENUM_CONSTANTS, null);
            Internals.UNSAFE.putReference(type, ENUM_DIRECTORY, null);
            AnnotationEnums.mayBeStale = true;
        } else if (type.isInterface()) {
            // A hot accessor is compiled with the value of a final field in it.
            Internals.UNSAFE.putReference(type, REFLECTION_DATA, null);
        }
    }

    /** Has the JVM load, link and idly initialize the class. False if there is nothing to run yet. */
    @Hidden
    private boolean prepare() {
        if (type != null) {
            return true;
        }
        Class<?> loaded = load();
        Initializers.letJvmInitialize(loaded);
        if (fields == null) {
            // A jar may hold a copy of a class of the JDK, which is then the one that counts.
            if (loaded.getClassLoader() == Registry.LOADER) {
                Doubts.distrust(name + " was loaded without being rewritten");
            }
            Guard.setReady(number, true);
            return false;
        }
        // This thread came here from a superclass's initializer, which the JVM ran for this class.
        if (hasInitializer && initializerSlot < 0) {
            return false;
        }
        synchronized (this) {
            if (type == null) {
                fields.locate(loaded);
                type = loaded;
            }
        }
        return true;
    }

    @Hidden
    private Class<?> load() {
        try {
            return type != null ? type : Class.forName(name, false, Registry.LOADER);
        } catch (ClassNotFoundException missing) {
            throw withCause(new NoClassDefFoundError(name.replace('.', '/')), missing);
        }
    }

    /** Waits out any other thread's turn. True if it is now this thread's. */
    @Hidden
    private boolean claim() {
        // A static synchronized method has taken the class's lock by now, which the JVM would do only
        // after the initializer. Waiting on that lock lets the initializer have it.
        Object lock = Thread.holdsLock(type) ? type : this;
        boolean interrupted = false;
        try {
            while (true) {
                synchronized (this) {
                    if (initializing == null) {
                        return takeTurn();
                    }
                }
                synchronized (lock) {
                    try {
                        lock.wait(1);
                    } catch (InterruptedException kept) {
                        interrupted = true;
                    }
                }
            }
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    @Hidden
    private boolean takeTurn() {
        if (failure != null) {
            throw withCause(new NoClassDefFoundError("Could not initialize class " + name), failure);
        }
        if (ready) {
            return false;
        }
        Registry.noteUsed(this);
        initializing = Thread.currentThread();
        return true;
    }

    @Hidden
    private void runInitializer() {
        if (!hasInitializer) {
            return;
        }
        if (initializer == null) {
            initializer = Initializers.find(type, initializerSlot);
        }
        try {
            Initializers.run(initializer);
        } catch (Error thrown) {
            throw thrown;
        } catch (Throwable thrown) {
            throw new ExceptionInInitializerError(thrown);
        }
    }

    private static Error withCause(Error error, Throwable cause) {
        error.initCause(cause);
        return error;
    }
}
