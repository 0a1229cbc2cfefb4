package furrow.maven;

import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.LinkedHashMap;
import java.util.Map;

/** Reaches into a plugin, whose classes an extension cannot see and which differ by version. */
final class Reflection {
    private Reflection() {}

    /** The instance fields by name, inherited ones included. */
    static Map<String, Field> fields(Object target) {
        Map<String, Field> fields = new LinkedHashMap<>();
        for (Class<?> type = target.getClass(); type != Object.class; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (!Modifier.isStatic(field.getModifiers())) {
                    field.setAccessible(true);
                    fields.putIfAbsent(field.getName(), field);
                }
            }
        }
        return fields;
    }

    /** Calls a method of an object, or a static method of a {@code Class}. */
    static Object call(Object target, String name, Object... arguments) throws Exception {
        Method method = find(target, name, arguments);
        if (method == null) {
            throw new NoSuchMethodException("this version of Surefire has no " + name + " that furrow knows");
        }
        method.setAccessible(true);
        if (method.isVarArgs()) {
            arguments = new Object[] {Array.newInstance(method.getParameterTypes()[0].getComponentType(), 0)};
        }
        try {
            return method.invoke(target, arguments);
        } catch (InvocationTargetException e) {
            throw e.getCause() instanceof Exception ? (Exception) e.getCause() : e;
        }
    }

    static boolean has(Object target, String name, Object... arguments) {
        return find(target, name, arguments) != null;
    }

    private static Method find(Object target, String name, Object[] arguments) {
        Class<?> start = target instanceof Class ? (Class<?>) target : target.getClass();
        for (Class<?> type = start; type != null; type = type.getSuperclass()) {
            for (Method method : type.getDeclaredMethods()) {
                if (method.getName().equals(name) && accepts(method, arguments)) {
                    return method;
                }
            }
        }
        return null;
    }

    /** A method of variable arity is only ever called with no arguments. */
    private static boolean accepts(Method method, Object[] arguments) {
        Class<?>[] types = method.getParameterTypes();
        if (method.isVarArgs()) {
            return types.length == 1 && arguments.length == 0;
        }
        boolean fits = types.length == arguments.length;
        for (int i = 0; fits && i < types.length; i++) {
            fits = types[i].isPrimitive() || types[i].isInstance(arguments[i]);
        }
        return fits;
    }
}
