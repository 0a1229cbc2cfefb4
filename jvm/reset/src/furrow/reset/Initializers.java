package furrow.reset;

import static furrow.reset.Internals.UNSAFE;

import java.lang.invoke.MethodHandle;
import java.lang.reflect.Method;
import jdk.internal.vm.annotation.Hidden;

/**
 * Calls a class's own {@code <clinit>}, so that no copy of it shows in a trace or to reflection.
 *
 * <p>HotSpot will not look that method up by name, but a reflected method is only a class and a
 * slot, and a stack trace taken inside the initializer holds the slot.
 */
final class Initializers {
    private static final long BACKTRACE = UNSAFE.objectFieldOffset(Throwable.class, "backtrace");
    private static final long METHOD_CLASS = UNSAFE.objectFieldOffset(Method.class, "clazz");
    private static final long METHOD_SLOT = UNSAFE.objectFieldOffset(Method.class, "slot");
    private static final long CALL_COUNT = UNSAFE.objectFieldOffset(MethodHandle.class, "customizationCount");

    /** Set while a thread asks the JVM alone to initialize a class, so that the hook stands aside. */
    private static final ThreadLocal<Class<?>> JVM_ONLY = new ThreadLocal<>();

    private Initializers() {}

    /** The slot of the nearest method on the stack that is not hidden. */
    @Hidden
    static int slotOfCaller() {
        Object[] backtrace = (Object[]) UNSAFE.getReference(new Throwable(), BACKTRACE);
        return ((short[]) backtrace[0])[0] & 0xffff;
    }

    @Hidden
    static void letJvmInitialize(Class<?> type) {
        Class<?> outer = JVM_ONLY.get();
        JVM_ONLY.set(type);
        try {
            UNSAFE.ensureClassInitialized(type);
        } finally {
            JVM_ONLY.set(outer);
        }
    }

    static boolean isLeftToJvm(Class<?> type) {
        return JVM_ONLY.get() == type;
    }

    static MethodHandle find(Class<?> type, int slot) {
        try {
            Method method = Initializers.class.getDeclaredMethod("sameShapeAsAnInitializer");
            UNSAFE.putReference(method, METHOD_CLASS, type);
            UNSAFE.putInt(method, METHOD_SLOT, slot);
            return Internals.LOOKUP.unreflect(method);
        } catch (ReflectiveOperationException unsupported) {
            Doubts.distrust("this JVM cannot run a static initializer again");
            throw new InternalError(unsupported);
        }
    }

    @Hidden
    static void run(MethodHandle initializer) throws Throwable {
        // The JDK would otherwise spin a class for each handle that is called often.
        UNSAFE.putByte(initializer, CALL_COUNT, (byte) 0);
        initializer.invokeExact();
    }

    static void sameShapeAsAnInitializer() {}
}
