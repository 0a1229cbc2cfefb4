package furrow.runner;

import java.lang.reflect.Method;
import org.junit.Ignore;
import org.junit.Test;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.Request;
import org.junit.runner.RunWith;
import org.junit.runner.Runner;
import org.junit.runner.manipulation.NoTestsRemainException;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;

/** JUnit 4 without the Platform. */
final class Junit4Provider implements Provider {
    private final Setup setup;
    private final Events events;

    Junit4Provider(Setup setup, Events events) {
        this.setup = setup;
        this.events = events;
    }

    @Override
    public void run(Class<?> type, Selection selection) throws ReflectiveOperationException {
        if (!isTestClass(type)) {
            return;
        }
        JUnitCore core = new JUnitCore();
        for (String name : setup.listeners) {
            core.addListener((RunListener) Class.forName(name).getConstructor().newInstance());
        }
        Listener listener = new Listener(type.getName());
        core.addListener(listener);
        Runner runner = Request.aClass(type).getRunner();
        if (!selection.isWhole() || !setup.groups.isEmpty() || !setup.excludedGroups.isEmpty()) {
            try {
                new Junit4Filter(setup, selection, runner.getDescription()).apply(runner);
            } catch (NoTestsRemainException nothingSelected) {
                return;
            }
        }
        core.run(runner);
    }

    private static boolean isTestClass(Class<?> type) {
        if (Junit3Provider.isTestClass(type) || type.isAnnotationPresent(RunWith.class)) {
            return true;
        }
        for (Class<?> owner = type; owner != null; owner = owner.getSuperclass()) {
            for (Method method : owner.getDeclaredMethods()) {
                if (method.isAnnotationPresent(Test.class)) {
                    return true;
                }
            }
        }
        return false;
    }

    private final class Listener extends RunListener {
        private final String className;

        Listener(String className) {
            this.className = className;
        }

        @Override
        public void testStarted(Description test) {
            events.started(test, nameOf(test));
        }

        @Override
        public void testFinished(Description test) {
            events.ended(test);
        }

        @Override
        public void testIgnored(Description test) {
            Ignore ignore = test.getAnnotation(Ignore.class);
            events.report(nameOf(test), Events.SKIPPED, ignore == null ? Problem.NONE : Problem.because(ignore.value()));
        }

        @Override
        public void testFailure(Failure failure) {
            record(failure, Problem.statusOf(failure.getException()));
        }

        @Override
        public void testAssumptionFailure(Failure failure) {
            record(failure, Events.SKIPPED);
        }

        private void record(Failure failure, int status) {
            Description test = failure.getDescription();
            events.noteOrReport(test, nameOf(test), status, Problem.of(failure.getException()));
        }

        private TestName nameOf(Description test) {
            return TestName.parse(test.getDisplayName(), className);
        }
    }
}
