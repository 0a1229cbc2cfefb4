package furrow.reset;

import jdk.internal.vm.annotation.ForceInline;
import jdk.internal.vm.annotation.Hidden;

/** What rewritten code calls. Classes go by the numbers that the agent gave them in this JVM. */
public final class Guard {
    /** The agent stops handing out numbers here. */
    static final int CAPACITY = 1 << 17;

    private static final boolean[] READY = new boolean[CAPACITY];

    /** Other processors may read a static before the flag that says that it is set. */
    private static final boolean REORDERS_LOADS = !isX86(System.getProperty("os.arch"));

    private Guard() {}

    /** Initializes the class, unless the running test class already has. */
    @Hidden
    @ForceInline
    public static void check(int number) {
        if (!READY[number]) {
            Registry.get(number).initialize();
        } else if (REORDERS_LOADS) {
            Internals.UNSAFE.loadFence();
        }
    }

    /** For code of another loader, where {@code witness} is an array of the class that it means. */
    @Hidden
    public static void checkIfShared(Object witness, int number) {
        if (READY[number] || Registry.get(number).isSupertypeOf(witness.getClass().getComponentType())) {
            check(number);
        }
    }

    /** Opens each rewritten static initializer, which returns at once if this is false. */
    @Hidden
    public static boolean mayInitialize(int number) {
        ResettableClass entry = Registry.get(number);
        if (entry.initializerSlot >= 0) {
            return true;
        }
        entry.initializerSlot = Initializers.slotOfCaller();
        return false;
    }

    @Hidden
    public static Object objectConstant(int number, int field) {
        return fieldsOf(number).reference(field);
    }

    @Hidden
    public static long longConstant(int number, int field) {
        return fieldsOf(number).bits(field);
    }

    @Hidden
    public static int intConstant(int number, int field) {
        return (int) longConstant(number, field);
    }

    @Hidden
    public static float floatConstant(int number, int field) {
        return Float.intBitsToFloat(intConstant(number, field));
    }

    @Hidden
    public static double doubleConstant(int number, int field) {
        return Double.longBitsToDouble(longConstant(number, field));
    }

    static void setReady(int number, boolean ready) {
        Internals.UNSAFE.storeFence();
        READY[number] = ready;
    }

    @Hidden
    private static StaticFields fieldsOf(int number) {
        check(number);
        StaticFields fields = Registry.get(number).fields;
        if (fields == null) {
            Doubts.distrust("read a constant of an interface that was not rewritten");
        }
        return fields;
    }

    private static boolean isX86(String architecture) {
        return architecture.equals("amd64") || architecture.equals("x86_64");
    }
}
