import junit.framework.Test;
import junit.framework.TestResult;
import junit.framework.TestSuite;

/** Runs classes on JUnit 3, which is too old for the JUnit Platform. */
final class JUnit3Runner extends Runner {
    public static void main(String[] args) throws Exception {
        new JUnit3Runner().runAllAndExit(args);
    }

    @Override
    void run(Class<?> testClass) throws ReflectiveOperationException {
        Test suite;
        try {
            suite = (Test) testClass.getMethod("suite").invoke(null);
        } catch (NoSuchMethodException noSuite) {
            suite = new TestSuite(testClass);
        }
        TestResult result = new TestResult();
        suite.run(result);
        ran = result.runCount();
        failed = result.failureCount() + result.errorCount();
    }
}
