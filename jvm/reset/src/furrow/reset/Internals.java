package furrow.reset;

import java.lang.invoke.MethodHandles;
import jdk.internal.misc.Unsafe;

/** Reaches private state by name, without opening any module to the tests. */
public final class Internals {
    public static final Unsafe UNSAFE = Unsafe.getUnsafe();

    /** Has access to every member of every class. */
    public static final MethodHandles.Lookup LOOKUP = trustedLookup();

    private Internals() {}

    /** Reads a reference field that {@code owner} declares. For a static, the base is the owner. */
    public static Object get(Object base, Class<?> owner, String field) {
        return UNSAFE.getReference(base, UNSAFE.objectFieldOffset(owner, field));
    }

    /** Writes a reference field that {@code owner} declares. For a static, the base is the owner. */
    public static void set(Object base, Class<?> owner, String field, Object value) {
        UNSAFE.putReference(base, UNSAFE.objectFieldOffset(owner, field), value);
    }

    private static MethodHandles.Lookup trustedLookup() {
        Class<?> type = MethodHandles.lookup().getClass();
        return (MethodHandles.Lookup) get(type, type, "IMPL_LOOKUP");
    }
}
