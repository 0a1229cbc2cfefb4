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

    /** Reads a primitive field whose descriptor is {@code kind}. */
    public static long bits(Object base, long offset, int kind) {
        switch (kind) {
            case 'Z':
            case 'B':
                return UNSAFE.getByte(base, offset);
            case 'C':
                return UNSAFE.getChar(base, offset);
            case 'S':
                return UNSAFE.getShort(base, offset);
            case 'I':
            case 'F':
                return UNSAFE.getInt(base, offset);
            default:
                return UNSAFE.getLong(base, offset);
        }
    }

    private static MethodHandles.Lookup trustedLookup() {
        Class<?> type = MethodHandles.lookup().getClass();
        return (MethodHandles.Lookup) get(type, type, "IMPL_LOOKUP");
    }
}
