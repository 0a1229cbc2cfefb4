package furrow.reset;

import static furrow.reset.Internals.UNSAFE;

import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Modifier;

/** Keeps fields final to reflection and to handles, and notices writes that get around that. */
final class Finals extends Hook {
    private static final int LISTED_FIELDS = 0;
    private static final int HANDLE_MEMBER = 1;
    private static final int FIELD_WRITE = 2;

    /** Flags of {@code MemberName}, from {@code MethodHandleNatives.Constants}. */
    private static final int IS_FIELD = 0x40000;
    private static final int TRUSTED_FINAL = 0x200000;

    private static final long MODIFIERS = UNSAFE.objectFieldOffset(Field.class, "modifiers");
    private static final long IS_TRUSTED_FINAL = UNSAFE.objectFieldOffset(Field.class, "trustedFinal");

    private final int kind;
    private long flagsOffset;

    private Finals(int kind) {
        this.kind = kind;
    }

    static void addHooks() {
        new Finals(LISTED_FIELDS).onEntry("jdk/internal/reflect/Reflection", "filterFields(");
        new Finals(HANDLE_MEMBER).onEntry("java/lang/invoke/MemberName", "getModifiers(", "isFinal(");
        new Finals(FIELD_WRITE)
                .onEntry("java/lang/reflect/Field", "set(", "setBoolean(", "setByte(", "setChar(", "setShort(",
                        "setInt(", "setLong(", "setFloat(", "setDouble(")
                .onEntry("sun/misc/Unsafe", "staticFieldOffset(");
    }

    @Override
    protected Object run(Object result, Object[] arguments) {
        if (kind == LISTED_FIELDS) {
            for (Field field : (Field[]) arguments[1]) {
                if (lostFinal(field)) {
                    UNSAFE.putInt(field, MODIFIERS, field.getModifiers() | Modifier.FINAL);
                    UNSAFE.putBoolean(field, IS_TRUSTED_FINAL, true);
                }
            }
        } else if (kind == HANDLE_MEMBER) {
            restoreFinal((Member) arguments[0]);
        } else {
            noteWrite((Field) arguments[arguments[0] instanceof Field ? 0 : 1]);
        }
        return null;
    }

    private void restoreFinal(Member member) {
        if (flagsOffset == 0) {
            flagsOffset = UNSAFE.objectFieldOffset(member.getClass(), "flags");
        }
        int flags = UNSAFE.getInt(member, flagsOffset);
        if ((flags & IS_FIELD) != 0 && lostFinal(member)) {
            UNSAFE.putInt(member, flagsOffset, flags | Modifier.FINAL | TRUSTED_FINAL);
        }
    }

    private static boolean lostFinal(Member field) {
        ResettableClass entry = Registry.find(field.getDeclaringClass());
        return entry != null && entry.fields != null && entry.fields.lostFinal(field.getName());
    }

    /** A class goes without a reset on the strength of its fields being final. */
    private static void noteWrite(Field field) {
        Class<?> owner = field.getDeclaringClass();
        if (owner.getClassLoader() != Registry.LOADER || !Modifier.isStatic(field.getModifiers()) && !owner.isEnum()) {
            return;
        }
        ResettableClass entry = Registry.find(owner);
        if (entry == null || entry.fields.isEmpty()) {
            Doubts.retire("changed the constant " + owner.getName() + "." + field.getName());
        }
    }
}
