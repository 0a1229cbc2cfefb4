import java.util.Collections;
import java.util.Enumeration;
import java.util.function.BiConsumer;
import junit.framework.Test;
import junit.framework.TestCase;
import junit.framework.TestResult;
import junit.framework.TestSuite;

/** Observes the test methods of JUnit 3, by name. It leaves out what only a suite method adds. */
final class JUnit3Observer extends Observer {
    public static void main(String[] args) throws Exception {
        new JUnit3Observer().serve(args);
    }

    @Override
    void run(Class<?> testClass, String id, BiConsumer<String, Boolean> ended) {
        Enumeration<?> tests = new TestSuite(testClass).tests();
        for (Object test : Collections.list(tests)) {
            String name = ((TestCase) test).getName();
            if (id == null || id.equals(name)) {
                TestResult result = new TestResult();
                ((Test) test).run(result);
                ended.accept(name, result.wasSuccessful());
            }
        }
    }
}
