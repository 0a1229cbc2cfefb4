package furrow.runner;

import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;

/** Surefire's tests without a framework: public {@code test*} methods, each on a new object. */
final class PlainTests {
    private PlainTests() {}

    static void run(Class<?> type, Selection selection, Events events) throws ReflectiveOperationException {
        Constructor<?> constructor;
        try {
            constructor = type.getConstructor();
        } catch (NoSuchMethodException notATest) {
            return;
        }
        for (Method method : type.getMethods()) {
            String name = method.getName();
            if (name.startsWith("test") && method.getParameterCount() == 0 && method.getReturnType() == void.class
                    && !Modifier.isStatic(method.getModifiers()) && selection.selects(type.getName(), name)) {
                events.started(method, new TestName(type.getName(), name, "", name));
                try {
                    runOne(constructor.newInstance(), method);
                } catch (InvocationTargetException failed) {
                    events.note(method, Problem.statusOf(failed.getCause()), Problem.of(failed.getCause()));
                }
                events.ended(method);
            }
        }
    }

    /** Null if there is none without parameters. */
    static Method publicMethod(Class<?> type, String name) {
        try {
            return type.getMethod(name);
        } catch (NoSuchMethodException absent) {
            return null;
        }
    }

    private static void runOne(Object test, Method method) throws ReflectiveOperationException {
        callIfPresent(test, "setUp");
        try {
            method.invoke(test);
        } finally {
            callIfPresent(test, "tearDown");
        }
    }

    private static void callIfPresent(Object test, String name) throws ReflectiveOperationException {
        Method method = publicMethod(test.getClass(), name);
        if (method != null) {
            method.invoke(test);
        }
    }
}
