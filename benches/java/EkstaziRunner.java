import org.ekstazi.Ekstazi;

/**
 * Tells Ekstazi where each class begins and ends, since its own hooks know only JUnit 3 and 4. The
 * property {@code runner} names the runner that does the work.
 */
final class EkstaziRunner extends Runner {
    private final Runner runner;

    private EkstaziRunner(Runner runner) {
        this.runner = runner;
    }

    public static void main(String[] args) throws Exception {
        Class<?> runner = Class.forName(System.getProperty("runner"));
        new EkstaziRunner((Runner) runner.getDeclaredConstructor().newInstance()).runAllAndExit(args);
    }

    @Override
    void run(Class<?> testClass) throws ReflectiveOperationException {
        runner.ran = 0;
        runner.failed = 0;
        Ekstazi.inst().beginClassCoverage(testClass.getName());
        runner.run(testClass);
        ran = runner.ran;
        failed = runner.failed;
        Ekstazi.inst().endClassCoverage(testClass.getName(), failed > 0);
    }
}
