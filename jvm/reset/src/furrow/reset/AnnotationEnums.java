package furrow.reset;

import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Map;
import jdk.internal.vm.annotation.Hidden;

/**
 * Keeps the enum constants in annotations current.
 *
 * <p>Parsed annotations are cached in many places, and a reset makes an enum's constants anew.
 * Swapping them as they are read finds every such cache, and spares parsing again.
 */
final class AnnotationEnums extends Hook {
    /** False until some enum has been reset. */
    static volatile boolean mayBeStale;

    static void addHooks() {
        new AnnotationEnums().onEntry("sun/reflect/annotation/AnnotationInvocationHandler", "invoke(");
    }

    @Hidden
    @Override
    protected Object run(Object result, Object[] arguments) {
        if (!mayBeStale || ((Method) arguments[2]).getName().equals("annotationType")) {
            return null;
        }
        Object handler = arguments[0];
        refresh(handler);
        // Only equals has a parameter, and it reads the other annotation's values directly.
        Object[] parameters = (Object[]) arguments[3];
        if (parameters != null && parameters[0] instanceof Proxy) {
            Object other = Proxy.getInvocationHandler(parameters[0]);
            if (other.getClass() == handler.getClass()) {
                refresh(other);
            }
        }
        return null;
    }

    @Hidden
    @SuppressWarnings("unchecked")
    private static void refresh(Object handler) {
        Map<String, Object> values = (Map<String, Object>) Internals.get(handler, handler.getClass(), "memberValues");
        for (Map.Entry<String, Object> member : values.entrySet()) {
            Object value = member.getValue();
            if (value instanceof Enum<?>[]) {
                Enum<?>[] constants = (Enum<?>[]) value;
                for (int i = 0; i < constants.length; i++) {
                    constants[i] = current(constants[i]);
                }
            } else if (value instanceof Enum<?> && current((Enum<?>) value) != value) {
                member.setValue(current((Enum<?>) value));
            }
        }
    }

    @Hidden
    private static Enum<?> current(Enum<?> constant) {
        Class<?> type = constant.getDeclaringClass();
        return Registry.find(type) == null ? constant : (Enum<?>) type.getEnumConstants()[constant.ordinal()];
    }
}
