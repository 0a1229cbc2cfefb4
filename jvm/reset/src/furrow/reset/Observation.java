package furrow.reset;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Tells the agent what the running test class uses. It hears of a file before the class touches it,
 * so that it can take the digest of what the class is about to see.
 */
public final class Observation {
    // The kinds of `Sight` in crates/changes. Those before RESOURCE are of files.
    static final int CHECKS = 0;
    static final int MEASURES = 1;
    static final int READS = 2;
    static final int REPLACES = 3;
    static final int EXTENDS = 4;
    static final int MOVES = 5;
    static final int MADE_TEMPORARY = 6;
    static final int CREATES = 7;
    static final int RESOURCE = 8;
    static final int VARIABLE = 9;
    static final int ALL_VARIABLES = 10;
    static final int MISSING_CLASS = 11;
    static final int UNOBSERVABLE = 12;

    /** Finding out who asks takes microseconds, too long for a loop that polls. */
    private static final int CHECKED_REPEATS = 8;
    /** For each kind. */
    private static final int MAX_SUBJECTS = 20_000;

    private static final String WORKING_FOLDER = System.getProperty("user.dir") + File.separator;
    private static final String JDK_FOLDER = System.getProperty("java.home") + File.separator;
    private static final boolean PATHS_ARE_UTF8 = "UTF-8".equals(System.getProperty("sun.jnu.encoding"));
    /** The JDK looks for the providers of some of its services only once. */
    private static final String[] JDK_SERVICES = {
        "META-INF/services/java", "META-INF/services/jdk.", "META-INF/services/sun.", "META-INF/services/com.sun.",
    };

    static final Map<String, Boolean> SOUGHT = new ConcurrentHashMap<>();
    static final Map<String, Boolean> INSPECTED = new ConcurrentHashMap<>();
    static final Map<Integer, Boolean> OWN_PORTS = new ConcurrentHashMap<>();
    static boolean readLineNumbers;

    /** For each kind, how often each subject has come up. */
    private static final List<Map<String, int[]>> SEEN = new ArrayList<>();
    /** For each kind, the subjects that the agent need not hear of again in this JVM. */
    private static final List<Map<String, Boolean>> SETTLED = new ArrayList<>();

    private static Transformer agent;
    private static volatile boolean running;

    private Observation() {}

    static void start(Transformer transformer) {
        agent = transformer;
        for (int kind = 0; kind <= UNOBSERVABLE; kind++) {
            SEEN.add(new ConcurrentHashMap<String, int[]>());
            SETTLED.add(new ConcurrentHashMap<String, Boolean>());
        }
        Callers.initialize();
        Sights.addHooks();
    }

    public static void beginClass() {
        forgetSubjects();
        running = true;
    }

    public static void endClass() {
        running = false;
        agent.tellTrace(drain(SOUGHT), drain(INSPECTED), readLineNumbers);
        readLineNumbers = false;
        OWN_PORTS.clear();
        forgetSubjects();
    }

    static void see(int kind, String subject) {
        if (SETTLED.get(kind).containsKey(subject)) {
            return;
        }
        Map<String, int[]> seen = SEEN.get(kind);
        int[] repeats = seen.get(subject);
        boolean isFile = kind < RESOURCE;
        if (repeats != null && repeats[0] >= CHECKED_REPEATS || isFile && subject.startsWith(JDK_FOLDER)) {
            return;
        }
        if (repeats == null && seen.size() >= MAX_SUBJECTS && kind != UNOBSERVABLE) {
            see(UNOBSERVABLE, "uses too much to record");
            return;
        }
        int purpose = Callers.purpose(isFile);
        if (purpose == Callers.NOBODY) {
            return;
        }
        boolean lasts = !running || kind != UNOBSERVABLE && purpose == Callers.LASTING
                || kind == RESOURCE && Callers.startsWithAny(subject, JDK_SERVICES)
                || kind == MISSING_CLASS && Callers.mayBeResolving();
        if (repeats == null || lasts) {
            if (kind <= RESOURCE && !isSpelledAlike(subject)) {
                agent.tellSight(UNOBSERVABLE, lasts, "uses a path that is not UTF-8");
            }
            boolean isRelative = isFile && !subject.startsWith(File.separator);
            if (agent.tellSight(kind, lasts, isRelative ? WORKING_FOLDER + subject : subject)) {
                SETTLED.get(kind).put(subject, Boolean.TRUE);
            }
        }
        seen.put(subject, new int[] {lasts ? CHECKED_REPEATS : repeats == null ? 1 : repeats[0] + 1});
    }

    /** Whether the agent would find the same file under this name. */
    private static boolean isSpelledAlike(String path) {
        for (int i = 0; i < path.length(); i++) {
            if (path.charAt(i) == '\ufffd' || path.charAt(i) > 127 && !PATHS_ARE_UTF8) {
                return false;
            }
        }
        return true;
    }

    private static void forgetSubjects() {
        for (Map<String, int[]> seen : SEEN) {
            seen.clear();
        }
    }

    private static String[] drain(Map<String, Boolean> names) {
        String[] all = names.keySet().toArray(new String[0]);
        names.clear();
        return all;
    }
}
