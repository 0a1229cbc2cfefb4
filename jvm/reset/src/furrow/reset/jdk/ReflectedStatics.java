package furrow.reset.jdk;

import furrow.reset.Callers;
import furrow.reset.Doubts;
import furrow.reset.Hook;
import furrow.reset.Internals;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Watches each static field of the JDK that reflection or {@code Unsafe} has reached. A change is
 * not undone, since compiled code may have taken a final field's value for a constant.
 */
final class ReflectedStatics extends Hook {
    private final Map<Field, Boolean> watched = new ConcurrentHashMap<>();

    static void addHooks() {
        new ReflectedStatics()
                .onReturn("java/lang/reflect/Field", "acquire")
                .onReturn("sun/misc/Unsafe", "staticFieldOffset(");
    }

    @Override
    protected Object run(Object result, Object[] arguments) {
        boolean reflective = arguments[0] instanceof Field;
        Field field = (Field) arguments[reflective ? 0 : 1];
        Class<?> owner = field.getDeclaringClass();
        if (!JdkState.testsHaveBegun || !Modifier.isStatic(field.getModifiers()) || !Callers.isJdk(owner)) {
            return result;
        }
        // Serialization and constant look-ups read many such fields, and reflection cannot write them.
        boolean constant = Modifier.isFinal(field.getModifiers())
                && (field.getType().isPrimitive() || Modifier.isPublic(field.getModifiers()));
        if (reflective && constant) {
            return result;
        }
        String name = owner.getName() + "." + field.getName();
        if (!Internals.UNSAFE.shouldBeInitialized(owner)) {
            watch(field, name);
        } else if (!reflective) {
            Doubts.retire("reached " + name + " before its class was initialized");
        }
        return result;
    }

    private void watch(Field field, String name) {
        if (watched.put(field, Boolean.TRUE) == null) {
            Class<?> owner = field.getDeclaringClass();
            long offset = Internals.UNSAFE.objectFieldOffset(owner, field.getName());
            try {
                Fields.track(new Slot(owner, offset, kindOf(field.getType())), "changed " + name);
            } catch (RuntimeException inUse) {
                Doubts.retire("reached " + name + ", which could not be saved");
            }
        }
    }

    private static char kindOf(Class<?> type) {
        return type.isPrimitive() ? MethodType.methodType(type).toMethodDescriptorString().charAt(2) : Slot.CONTENTS;
    }
}
