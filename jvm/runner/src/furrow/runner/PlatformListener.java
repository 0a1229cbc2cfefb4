package furrow.runner;

import java.util.Set;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;

/** Turns the Platform's events for one class into furrow's. */
final class PlatformListener implements TestExecutionListener {
    private final String className;
    private final Events events;
    private volatile TestPlan plan;

    /** The Platform only logs what a listener throws, which could lose a failure. */
    private volatile Throwable ownFailure;

    PlatformListener(String className, Events events) {
        this.className = className;
        this.events = events;
    }

    void rethrowOwnFailure() {
        if (ownFailure != null) {
            throw new IllegalStateException("a result could not be reported", ownFailure);
        }
    }

    @Override
    public void testPlanExecutionStarted(TestPlan started) {
        plan = started;
    }

    @Override
    public void executionSkipped(TestIdentifier node, String reason) {
        skip(node, Problem.because(reason));
    }

    @Override
    public void executionStarted(TestIdentifier node) {
        if (node.isTest()) {
            events.started(node, nameOf(node));
        }
    }

    @Override
    public void executionFinished(TestIdentifier node, TestExecutionResult result) {
        try {
            finish(node, result.getStatus(), result.getThrowable().orElse(null));
        } catch (RuntimeException | Error failed) {
            ownFailure = failed;
        }
    }

    private void finish(TestIdentifier node, TestExecutionResult.Status outcome, Throwable thrown) {
        if (outcome != TestExecutionResult.Status.SUCCESSFUL) {
            int status = outcome == TestExecutionResult.Status.ABORTED ? Events.SKIPPED : Problem.statusOf(thrown);
            events.noteOrReport(node, nameOf(node), status, Problem.of(thrown));
        }
        if (node.isTest()) {
            events.ended(node);
        }
    }

    private void skip(TestIdentifier node, Problem reason) {
        Set<TestIdentifier> children = plan.getChildren(node);
        if (node.isTest() || children.isEmpty()) {
            events.report(nameOf(node), Events.SKIPPED, reason);
        }
        for (TestIdentifier child : children) {
            skip(child, reason);
        }
    }

    private TestName nameOf(TestIdentifier node) {
        String name = node.getLegacyReportingName();
        String displayName = name.equals(node.getDisplayName()) ? "" : node.getDisplayName();
        name = name.endsWith("()") ? name.substring(0, name.length() - 2) : name;
        // A dynamic test may have no source, or one that is not code.
        for (TestIdentifier at = node; at != null; at = plan.getParent(at).orElse(null)) {
            TestSource source = at.getSource().orElse(null);
            if (source instanceof MethodSource) {
                MethodSource method = (MethodSource) source;
                return new TestName(method.getClassName(), name, displayName, method.getMethodName());
            }
            if (source instanceof ClassSource) {
                String owner = ((ClassSource) source).getClassName();
                return at == node && !node.isTest() ? TestName.ofClass(owner) : new TestName(owner, name, displayName, "");
            }
        }
        return new TestName(className, name, displayName, "");
    }
}
