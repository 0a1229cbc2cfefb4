package furrow.reset.jdk;

import static furrow.reset.Internals.LOOKUP;
import static furrow.reset.Internals.UNSAFE;

import furrow.reset.Callers;
import furrow.reset.Internals;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodType;
import java.util.Collection;
import java.util.Collections;
import java.util.Map;

/** One field, and what it held when it was saved. */
final class Slot {
    /** Only the reference counts. Primitives go by their descriptors: {@code Z}, {@code I} and so on. */
    static final char REFERENCE = 'L';
    /** The reference counts, and so does what the map, collection or array holds. */
    static final char CONTENTS = '*';
    /** A cache of a type of the JDK's own, which cannot be compared and so is emptied every time. */
    static final char CACHE = '!';

    private final Object base;
    private final long offset;
    private final char kind;
    private long bits;
    private Object value;
    /** Elements, or keys and values in turn. */
    private Object[] contents;

    private MethodHandle emptier;

    /** For a static field, the base is its class. */
    Slot(Object base, long offset, char kind) {
        this.base = base;
        this.offset = offset;
        this.kind = kind;
        if (isPrimitive()) {
            bits = Internals.bits(base, offset, kind);
        } else {
            value = UNSAFE.getReference(base, offset);
            contents = kind == CONTENTS ? contentsOf(value) : null;
        }
    }

    /**
     * Saves the field that {@code path} leads to from {@code root}, as in {@code pool.size:I} or
     * {@code handlers*}. Gives null if a null is in the way, and throws if a field does not exist.
     */
    static Slot at(Object root, String path) {
        char kind = path.charAt(path.length() - 1);
        int end = path.indexOf(':');
        if (kind == CONTENTS || kind == CACHE) {
            end = path.length() - 1;
        } else if (end < 0) {
            end = path.length();
            kind = REFERENCE;
        }
        int dot = path.lastIndexOf('.');
        Object base = dot < 0 ? root : read(root, path.substring(0, dot));
        return base == null ? null : new Slot(base, offsetOf(base, path.substring(dot + 1, end)), kind);
    }

    /** Follows reference fields, as in {@code ucp.path}, from an object or from a class's statics. */
    static Object read(Object root, String path) {
        int dot = path.lastIndexOf('.');
        Object base = dot < 0 ? root : read(root, path.substring(0, dot));
        return base == null ? null : UNSAFE.getReference(base, offsetOf(base, path.substring(dot + 1)));
    }

    static long offsetOf(Object base, String field) {
        Class<?> type = base instanceof Class ? (Class<?>) base : base.getClass();
        for (; ; type = type.getSuperclass()) {
            try {
                // A subclass of the application's may have a field of the same name.
                if (Callers.isJdk(type)) {
                    return UNSAFE.objectFieldOffset(type, field);
                }
            } catch (InternalError undeclared) {
                if (type.getSuperclass() == null) {
                    throw new IllegalStateException("no field " + field, undeclared);
                }
            }
        }
    }

    boolean changed() {
        if (isPrimitive()) {
            return Internals.bits(base, offset, kind) != bits;
        }
        return UNSAFE.getReference(base, offset) != value || contentsChanged();
    }

    /** Of the primitives, only booleans and ints can be restored. */
    void restore() throws Throwable {
        if (kind == CACHE) {
            emptyCache();
        } else if (kind == 'Z') {
            UNSAFE.putBoolean(base, offset, bits != 0);
        } else if (kind == 'I') {
            UNSAFE.putInt(base, offset, (int) bits);
        } else if (isPrimitive()) {
            throw new UnsupportedOperationException("a field of type " + kind);
        } else if (changed()) {
            UNSAFE.putReference(base, offset, value);
            if (contentsChanged()) {
                restoreContents();
            }
        }
    }

    private boolean isPrimitive() {
        return kind != REFERENCE && kind != CONTENTS && kind != CACHE;
    }

    private static Object[] contentsOf(Object value) {
        if (value instanceof Map) {
            Object[] keys = ((Map<?, ?>) value).keySet().toArray();
            Object[] pairs = new Object[keys.length * 2];
            for (int i = 0; i < keys.length; i++) {
                pairs[2 * i] = keys[i];
                pairs[2 * i + 1] = ((Map<?, ?>) value).get(keys[i]);
            }
            return pairs;
        } else if (value instanceof Collection) {
            return ((Collection<?>) value).toArray();
        }
        return value instanceof Object[] ? ((Object[]) value).clone() : null;
    }

    /** Compares by identity, because an application's {@code equals} would initialize its class again. */
    private boolean contentsChanged() {
        if (contents == null) {
            return false;
        } else if (value instanceof Map) {
            Map<?, ?> map = (Map<?, ?>) value;
            boolean same = map.size() * 2 == contents.length;
            for (int i = 0; same && i < contents.length; i += 2) {
                same = map.get(contents[i]) == contents[i + 1];
            }
            return !same;
        }
        Object[] now = value instanceof Collection ? ((Collection<?>) value).toArray() : (Object[]) value;
        boolean same = now.length == contents.length;
        for (int i = 0; same && i < now.length; i++) {
            same = now[i] == contents[i];
        }
        return !same;
    }

    @SuppressWarnings("unchecked")
    private void restoreContents() {
        if (value instanceof Map) {
            Map<Object, Object> map = (Map<Object, Object>) value;
            map.clear();
            for (int i = 0; i < contents.length; i += 2) {
                map.put(contents[i], contents[i + 1]);
            }
        } else if (value instanceof Collection) {
            ((Collection<?>) value).clear();
            Collections.addAll((Collection<Object>) value, contents);
        } else {
            System.arraycopy(contents, 0, value, 0, contents.length);
        }
    }

    private void emptyCache() throws Throwable {
        if (emptier == null) {
            MethodType plain = MethodType.methodType(void.class);
            emptier = value.getClass().getName().equals("jdk.internal.loader.ClassLoaderValue")
                    ? LOOKUP.bind(value, "removeAll", plain.appendParameterTypes(ClassLoader.class))
                            .bindTo(Origin.APPLICATION)
                    : LOOKUP.bind(value, "clear", plain);
        }
        emptier.invokeExact();
    }
}
