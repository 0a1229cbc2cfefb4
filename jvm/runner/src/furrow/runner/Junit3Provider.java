package furrow.runner;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import junit.framework.AssertionFailedError;
import junit.framework.Test;
import junit.framework.TestCase;
import junit.framework.TestResult;
import junit.framework.TestSuite;

/** JUnit 3, and plain classes with public {@code test*} methods, which need no JUnit at all. */
final class Junit3Provider implements Provider {
    private final Events events;

    Junit3Provider(Events events) {
        this.events = events;
    }

    @Override
    public void run(Class<?> type, Selection selection) throws ReflectiveOperationException {
        if (!isTestClass(type)) {
            PlainTests.run(type, selection, events);
            return;
        }
        try {
            new Results(selection, events).runAll(type);
        } catch (InvocationTargetException fromSuiteMethod) {
            events.abort(type.getName(), fromSuiteMethod.getCause());
        }
    }

    static boolean isTestClass(Class<?> type) {
        try {
            return Test.class.isAssignableFrom(type) || suiteMethod(type) != null;
        } catch (NoClassDefFoundError missing) {
            if (missing.getMessage().equals("junit/framework/Test")) {
                return false;
            }
            throw missing;
        }
    }

    static Method suiteMethod(Class<?> type) {
        Method suite = PlainTests.publicMethod(type, "suite");
        boolean fits = suite != null && Modifier.isStatic(suite.getModifiers());
        return fits && Test.class.isAssignableFrom(suite.getReturnType()) ? suite : null;
    }

    /** Filtering here, not in the suite, keeps the decorators around the selected tests. */
    private static final class Results extends TestResult {
        private final Selection selection;
        private final Events events;

        Results(Selection selection, Events events) {
            this.selection = selection;
            this.events = events;
        }

        void runAll(Class<?> type) throws ReflectiveOperationException {
            Method suite = suiteMethod(type);
            if (suite != null) {
                ((Test) suite.invoke(null)).run(this);
            } else if (TestCase.class.isAssignableFrom(type)) {
                new TestSuite(type).run(this);
            } else {
                ((Test) type.getConstructor().newInstance()).run(this);
            }
        }

        @Override
        protected void run(TestCase test) {
            TestName name = nameOf(test);
            if (selection.selects(name.className, name.name)) {
                super.run(test);
            }
        }

        @Override
        public void startTest(Test test) {
            super.startTest(test);
            events.started(new Identity(test), nameOf(test));
        }

        @Override
        public void endTest(Test test) {
            super.endTest(test);
            events.ended(new Identity(test));
        }

        @Override
        public void addError(Test test, Throwable thrown) {
            super.addError(test, thrown);
            events.noteOrReport(new Identity(test), nameOf(test), Events.ERRORED, Problem.of(thrown));
        }

        @Override
        public void addFailure(Test test, AssertionFailedError thrown) {
            super.addFailure(test, thrown);
            events.noteOrReport(new Identity(test), nameOf(test), Events.FAILED, Problem.of(thrown));
        }

        private TestName nameOf(Test test) {
            String description = test instanceof TestCase
                    ? ((TestCase) test).getName() + "(" + test.getClass().getName() + ")"
                    : test.toString();
            return TestName.parse(description, selection.className);
        }
    }

    /** A test case may define equality by state that changes as it runs. */
    private static final class Identity {
        private final Object test;

        Identity(Object test) {
            this.test = test;
        }

        @Override
        public boolean equals(Object other) {
            return other instanceof Identity && ((Identity) other).test == test;
        }

        @Override
        public int hashCode() {
            return System.identityHashCode(test);
        }
    }
}
