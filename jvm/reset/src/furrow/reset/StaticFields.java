package furrow.reset;

import static furrow.reset.Internals.UNSAFE;

/** The static fields of one class, and the values that they hold before its initializer runs. */
final class StaticFields {
    private final String[] names;
    /** The first character of each descriptor. */
    private final byte[] kinds;
    private final boolean[] lostFinal;

    private final long[] offsets;
    private final long[] firstBits;
    private final Object[] firstReferences;
    private Class<?> base;

    StaticFields(String[] names, byte[] kinds, boolean[] lostFinal) {
        this.names = names;
        this.kinds = kinds;
        this.lostFinal = lostFinal;
        offsets = new long[names.length];
        firstBits = new long[names.length];
        firstReferences = new Object[names.length];
    }

    /** Reflection would load every field's type, which the JVM does not, so this goes by name. */
    void locate(Class<?> type) {
        base = type;
        for (int i = 0; i < names.length; i++) {
            offsets[i] = UNSAFE.objectFieldOffset(type, names[i]);
            if (isReference(i)) {
                firstReferences[i] = reference(i);
            } else {
                firstBits[i] = bits(i);
            }
        }
    }

    boolean isEmpty() {
        return names.length == 0;
    }

    boolean lostFinal(String name) {
        for (int i = 0; i < names.length; i++) {
            if (lostFinal[i] && names[i].equals(name)) {
                return true;
            }
        }
        return false;
    }

    Object reference(int field) {
        return UNSAFE.getReference(base, offsets[field]);
    }

    long bits(int field) {
        return Internals.bits(base, offsets[field], kinds[field]);
    }

    void clear() {
        for (int i = 0; i < names.length; i++) {
            if (isReference(i)) {
                UNSAFE.putReference(base, offsets[i], firstReferences[i]);
            } else {
                putBits(kinds[i], offsets[i], firstBits[i]);
            }
        }
    }

    private void putBits(byte kind, long offset, long bits) {
        switch (kind) {
            case 'Z':
            case 'B':
                UNSAFE.putByte(base, offset, (byte) bits);
                break;
            case 'C':
            case 'S':
                UNSAFE.putShort(base, offset, (short) bits);
                break;
            case 'I':
            case 'F':
                UNSAFE.putInt(base, offset, (int) bits);
                break;
            default:
                UNSAFE.putLong(base, offset, bits);
        }
    }

    private boolean isReference(int field) {
        return kinds[field] == 'L' || kinds[field] == '[';
    }
}
