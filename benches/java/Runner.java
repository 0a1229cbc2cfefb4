import java.io.File;
import java.io.FileOutputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;

/**
 * The least that runs test classes. Its arguments are a results folder and the names of classes.
 *
 * <p>It claims each class by creating a file of that name, so that several JVMs can pull from one
 * list, and writes there how many tests ran and how many failed.
 */
abstract class Runner {
    int ran;
    int failed;

    abstract void run(Class<?> testClass) throws ReflectiveOperationException;

    final void runAllAndExit(String[] args) throws Exception {
        for (int i = 1; i < args.length; i++) {
            File result = new File(args[0], args[i]);
            if (result.createNewFile()) {
                ran = 0;
                failed = 0;
                run(Class.forName(args[i], false, Runner.class.getClassLoader()));
                try (OutputStream out = new FileOutputStream(result)) {
                    out.write((ran + " " + failed).getBytes(StandardCharsets.US_ASCII));
                }
            }
        }
        // Tests may leave threads running.
        System.exit(0);
    }
}
