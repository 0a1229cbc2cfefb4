package junit.framework;

public class TestSuite implements Test {
    public TestSuite(Class<?> type) {}
    public native void run(TestResult result);
}
