import java.util.function.BiConsumer;
import org.junit.platform.engine.DiscoverySelector;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.Launcher;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Observes tests on the JUnit Platform, which gives them their ids. */
final class PlatformObserver extends Observer {
    private final Launcher launcher = LauncherFactory.create();

    public static void main(String[] args) throws Exception {
        new PlatformObserver().serve(args);
    }

    @Override
    void run(Class<?> testClass, String id, BiConsumer<String, Boolean> ended) {
        DiscoverySelector selector =
                id == null
                        ? DiscoverySelectors.selectClass(testClass)
                        : DiscoverySelectors.selectUniqueId(id);
        launcher.execute(
                LauncherDiscoveryRequestBuilder.request().selectors(selector).build(),
                new TestExecutionListener() {
                    @Override
                    public void executionFinished(TestIdentifier node, TestExecutionResult result) {
                        boolean passed =
                                result.getStatus() == TestExecutionResult.Status.SUCCESSFUL;
                        if (node.isTest() || !passed) {
                            ended.accept(node.getUniqueId(), passed);
                        }
                    }
                });
    }
}
