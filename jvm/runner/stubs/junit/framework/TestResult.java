package junit.framework;

public class TestResult {
    protected native void run(TestCase test);
    public native void startTest(Test test);
    public native void endTest(Test test);
    public native void addError(Test test, Throwable thrown);
    public native void addFailure(Test test, AssertionFailedError thrown);
}
