import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.Launcher;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs classes on the JUnit Platform. */
final class PlatformRunner extends Runner implements TestExecutionListener {
    private final Launcher launcher = LauncherFactory.create();

    public static void main(String[] args) throws Exception {
        new PlatformRunner().runAllAndExit(args);
    }

    @Override
    void run(Class<?> testClass) {
        launcher.execute(
                LauncherDiscoveryRequestBuilder.request()
                        .selectors(DiscoverySelectors.selectClass(testClass))
                        .build(),
                this);
    }

    @Override
    public void executionFinished(TestIdentifier node, TestExecutionResult result) {
        // Surefire counts a failed container as a test, and an aborted test as skipped.
        if (result.getStatus() == TestExecutionResult.Status.FAILED) {
            ran++;
            failed++;
        } else if (node.isTest() && result.getStatus() == TestExecutionResult.Status.SUCCESSFUL) {
            ran++;
        }
    }
}
