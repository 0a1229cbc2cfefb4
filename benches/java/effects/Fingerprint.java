import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.Date;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;

/** Describes values so that they can be compared across runs, without running the project's code. */
final class Fingerprint {
    private static final int MOST_OBJECTS = 20_000;
    private static final int LONGEST_TEXT = 40;
    /** Their {@code toArray} and {@code forEach} read their own storage, and call nothing else. */
    private static final List<Class<?>> CONTAINERS =
            Arrays.asList(
                    ArrayList.class,
                    LinkedList.class,
                    ArrayDeque.class,
                    HashSet.class,
                    HashMap.class,
                    LinkedHashMap.class,
                    TreeMap.class,
                    ConcurrentHashMap.class);

    private Fingerprint() {}

    /** A number, a text or a constant itself, and of any other object only its class. */
    static String shallow(Object value) {
        if (value == null) {
            return "null";
        }
        Class<?> type = value.getClass();
        if (value instanceof Enum) {
            return brief(((Enum<?>) value).name());
        }
        if (type == Date.class) {
            return Long.toString(((Date) value).getTime());
        }
        boolean plain =
                value instanceof Number
                        || value instanceof Boolean
                        || value instanceof Character
                        || value instanceof String
                        || value instanceof StringBuilder
                        || value instanceof StringBuffer;
        if (plain && type.getClassLoader() == null) {
            return brief(value.toString());
        }
        // Lambdas, proxies and mocks have other names in each run.
        return TracingLoader.defined(type) ? "a " + type.getName() : "an object";
    }

    /** A hash of all that can be reached through the project's objects, arrays and containers. */
    static String deep(Object root) {
        Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<>());
        Deque<Object> waiting = new LinkedList<>();
        waiting.add(root);
        long hash = 0;
        while (!waiting.isEmpty() && seen.size() < MOST_OBJECTS) {
            Object value = waiting.remove();
            hash = hash * 1_000_003 + shallow(value).hashCode();
            if (value != null && seen.add(value)) {
                List<Object> parts = parts(value);
                hash = hash * 1_000_003 + parts.size();
                waiting.addAll(parts);
            }
        }
        return Long.toHexString(hash);
    }

    /** Only the object's own classes can have written these. */
    static String ofPrivateFields(Object receiver) {
        long hash = 0;
        if (receiver != null) {
            for (Object value : fields(receiver, Modifier.PRIVATE)) {
                hash = hash * 1_000_003 + shallow(value).hashCode();
            }
        }
        return Long.toHexString(hash);
    }

    private static List<Object> parts(Object value) {
        List<Object> parts = fields(value, 0);
        if (value.getClass().isArray()) {
            for (int i = 0; i < Math.min(Array.getLength(value), MOST_OBJECTS); i++) {
                parts.add(Array.get(value, i));
            }
        } else if (value instanceof Collection && CONTAINERS.contains(declaring(value, "toArray"))) {
            parts.addAll(Arrays.asList(((Collection<?>) value).toArray()));
        } else if (value instanceof Map && CONTAINERS.contains(value.getClass())) {
            ((Map<?, ?>) value).forEach((key, mapped) -> parts.addAll(Arrays.asList(key, mapped)));
        }
        return parts;
    }

    private static Class<?> declaring(Object value, String method) {
        try {
            return value.getClass().getMethod(method).getDeclaringClass();
        } catch (NoSuchMethodException impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** The instance fields that the project declares, and that have all of these modifiers. */
    private static List<Object> fields(Object object, int modifiers) {
        List<Object> values = new ArrayList<>();
        for (Class<?> type = object.getClass();
                TracingLoader.defined(type);
                type = type.getSuperclass()) {
            Field[] fields = type.getDeclaredFields();
            Arrays.sort(fields, Comparator.comparing(Field::getName));
            for (Field field : fields) {
                if ((field.getModifiers() & (modifiers | Modifier.STATIC)) == modifiers) {
                    field.setAccessible(true);
                    try {
                        values.add(field.get(object));
                    } catch (IllegalAccessException impossible) {
                        throw new AssertionError(impossible);
                    }
                }
            }
        }
        return values;
    }

    /** The text if it is short and plain, and otherwise its hash. */
    private static String brief(String text) {
        boolean plain = text.length() <= LONGEST_TEXT;
        for (int i = 0; plain && i < text.length(); i++) {
            plain = text.charAt(i) >= ' ' && text.charAt(i) <= '~';
        }
        return plain ? "'" + text + "'" : "text #" + Integer.toHexString(text.hashCode());
    }
}
