import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import java.util.TimeZone;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;

/**
 * Runs traced tests on request. Its arguments are the project's class folders. Requests and answers
 * are lines of fields between tabs, and an answer ends with an empty line.
 *
 * <ul>
 *   <li>{@code cover CLASS} gives a line for each passing test: its id, and the sites that no earlier
 *       test of the class reached.
 *   <li>{@code watch CLASS TEST SITE [MUTATED_CLASS FILE]} runs one test on newly loaded classes. It
 *       gives the verdict and the number of calls before the site, and then {@link Probe#outcomes}.
 * </ul>
 *
 * <p>A request that takes too long ends the JVM.
 */
abstract class Observer {
    private static final long COVER_CPU_SECONDS = 20;
    private static final long WATCH_CPU_SECONDS = 3;
    private static final long WALL_SECONDS = 60;
    private static final long STACK_BYTES = 4 << 20;

    /** Runs the test of that id, or all if it is null, and tells of each whether it passed. */
    abstract void run(Class<?> testClass, String id, BiConsumer<String, Boolean> ended)
            throws ReflectiveOperationException;

    final void serve(String[] args) throws Exception {
        List<Path> folders = new ArrayList<>();
        for (String folder : args) {
            folders.add(Paths.get(folder));
        }
        BufferedReader in =
                new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream out = new PrintStream(System.out, false, "UTF-8");
        System.setOut(System.err);
        // Coverage only chooses tests, so its classes can share one warm loader.
        TracingLoader shared = new TracingLoader(folders);
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            String[] request = line.split("\t");
            boolean covers = request[0].equals("cover");
            TracingLoader loader = covers ? shared : new TracingLoader(folders);
            if (request.length > 4) {
                loader.replace(request[4], Paths.get(request[5]));
            }
            Class<?> testClass = Class.forName(request[1], false, loader);
            List<String> answer =
                    covers
                            ? confined(loader, COVER_CPU_SECONDS, () -> cover(testClass))
                            : confined(loader, WATCH_CPU_SECONDS, () -> watch(testClass, request));
            answer.forEach(out::println);
            out.println();
            out.flush();
        }
        // Tests may leave threads running.
        Runtime.getRuntime().halt(0);
    }

    private List<String> cover(Class<?> testClass) throws ReflectiveOperationException {
        List<String> lines = new ArrayList<>();
        BitSet covered = new BitSet();
        Probe.start(-1);
        run(
                testClass,
                null,
                (id, passed) -> {
                    BitSet reached = Probe.takeReached();
                    reached.andNot(covered);
                    if (passed && !reached.isEmpty()) {
                        covered.or(reached);
                        StringBuilder line = new StringBuilder(id);
                        reached.stream().forEach(site -> line.append('\t').append(site));
                        lines.add(line.toString());
                    }
                });
        return lines;
    }

    private List<String> watch(Class<?> testClass, String[] request)
            throws ReflectiveOperationException {
        List<Boolean> verdicts = new ArrayList<>();
        Probe.start(Integer.parseInt(request[3]));
        run(testClass, request[2], (id, passed) -> verdicts.add(passed));
        boolean passed = !verdicts.isEmpty() && !verdicts.contains(false);
        List<String> lines = new ArrayList<>();
        lines.add(passed + "\t" + Probe.callsBeforeSite());
        Probe.outcomes().forEach(lines::add);
        return lines;
    }

    /** Works on a thread of its own, and then puts back the JDK's most often changed settings. */
    private static List<String> confined(
            ClassLoader loader, long cpuSeconds, Callable<List<String>> work) throws Exception {
        Locale locale = Locale.getDefault();
        TimeZone zone = TimeZone.getDefault();
        Properties properties = (Properties) System.getProperties().clone();
        FutureTask<List<String>> task = new FutureTask<>(work);
        Thread thread = new Thread(null, task, "main", STACK_BYTES);
        thread.setContextClassLoader(loader);
        thread.setDaemon(true);
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(WALL_SECONDS);
        thread.start();
        while (thread.isAlive()) {
            if (threads.getThreadCpuTime(thread.getId()) > TimeUnit.SECONDS.toNanos(cpuSeconds)
                    || System.nanoTime() - deadline > 0) {
                Runtime.getRuntime().halt(1);
            }
            thread.join(100);
        }
        Locale.setDefault(locale);
        TimeZone.setDefault(zone);
        System.setProperties(properties);
        return task.get();
    }
}
