package furrow.reset;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import jdk.internal.vm.annotation.Hidden;

/** Every class that has a guard, and which of them the running test class has used. */
final class Registry {
    static final ClassLoader LOADER = ClassLoader.getSystemClassLoader();

    private static final Map<String, ResettableClass> BY_NAME = new ConcurrentHashMap<>(1024);
    private static final List<ResettableClass> USED = new ArrayList<>();
    private static volatile ResettableClass[] byNumber = new ResettableClass[1024];
    private static int count;

    private Registry() {}

    /** Gives the class the next number, as the agent has. The caller holds the agent's channel. */
    static void add(String name) {
        ResettableClass[] table = count < byNumber.length ? byNumber : Arrays.copyOf(byNumber, 2 * count);
        table[count] = new ResettableClass(count, name);
        BY_NAME.put(name, table[count++]);
        byNumber = table;
    }

    static ResettableClass get(int number) {
        return byNumber[number];
    }

    /** Null if the class is never reset. */
    static ResettableClass find(Class<?> type) {
        return type.getClassLoader() == LOADER ? BY_NAME.get(type.getName()) : null;
    }

    /** Does what a guard would. A class that was made at run time stands for its superclass. */
    @Hidden
    static void initialize(Class<?> type) {
        for (; type != null && type.getClassLoader() != null; type = type.getSuperclass()) {
            ResettableClass entry = find(type);
            if (entry != null) {
                Guard.check(entry.number);
                return;
            }
        }
    }

    static void noteUsed(ResettableClass entry) {
        synchronized (USED) {
            USED.add(entry);
        }
    }

    static void resetUsed() {
        ResettableClass[] used;
        synchronized (USED) {
            used = USED.toArray(new ResettableClass[0]);
            USED.clear();
        }
        for (ResettableClass entry : used) {
            entry.reset();
        }
    }
}
