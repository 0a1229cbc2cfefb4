package furrow.runner;

import furrow.reset.Reset;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Map;

/**
 * The pipe to the agent. The other end, and the format, are in {@code agent/src/wire.rs}.
 *
 * <p>Each record goes out at once in one write, so a halt loses none. The stream is no NIO channel,
 * which an interrupt would close.
 */
final class Events {
    static final int PASSED = 0;
    static final int SKIPPED = 1;
    static final int FAILED = 2;
    static final int ERRORED = 3;

    private static final int READY = 0;
    private static final int TEST_STARTED = 1;
    private static final int TEST_ENDED = 2;
    private static final int STDOUT = 3;
    private static final int STDERR = 4;
    private static final int CLASS_ENDED = 5;
    private static final int OUT_OF_MEMORY = 6;

    private static final int MAX_TEXT_CHARS = 1 << 16;
    private static final int MAX_OUTPUT_BYTES = 1 << 15;

    private final FileOutputStream pipe;
    private final Record record = new Record();
    private final DataOutputStream fields = new DataOutputStream(record);
    private final byte[] outOfMemory = {0, 0, 0, 1, OUT_OF_MEMORY};

    /** By whatever the provider knows each test by. */
    private final Map<Object, Running> running = new HashMap<>();
    private final boolean resets;
    private int nextKey;

    Events(String path, boolean resets) throws IOException {
        pipe = new FileOutputStream(path);
        this.resets = resets;
    }

    /** From then on a failure may be the reset's doing. The whole class runs again in any case. */
    boolean isDistrusted() {
        return resets && Reset.distrust() != null;
    }

    /** The streams are new for each class, since a test may close them. */
    void captureOutput() throws IOException {
        System.setOut(new PrintStream(new Capture(STDOUT), false, "UTF-8"));
        System.setErr(new PrintStream(new Capture(STDERR), false, "UTF-8"));
    }

    synchronized void ready() throws IOException {
        record.begin(READY);
        record.send();
    }

    synchronized void started(Object test, TestName name) {
        Running state = new Running(nextKey++);
        running.put(test, state);
        try {
            record.begin(TEST_STARTED);
            fields.writeInt(state.key);
            text(name.className);
            text(name.name);
            text(name.displayName);
            text(name.method);
            record.send();
        } catch (IOException agentIsGone) {
            throw new UncheckedIOException(agentIsGone);
        }
        state.since = System.nanoTime();
    }

    /** Notes what became of a running test. Its first failure stands. */
    synchronized void note(Object test, int status, Problem problem) {
        Running state = running.get(test);
        if (state != null && state.status < FAILED && !isDistrusted()) {
            state.status = status;
            state.problem = problem;
        }
    }

    synchronized void ended(Object test) {
        Running state = running.remove(test);
        if (state == null) {
            return;
        }
        try {
            record.begin(TEST_ENDED);
            fields.writeInt(state.key);
            fields.writeByte(state.status);
            fields.writeLong(System.nanoTime() - state.since);
            text(state.problem.kind);
            text(state.problem.message);
            text(state.problem.trace);
            record.send();
        } catch (IOException agentIsGone) {
            throw new UncheckedIOException(agentIsGone);
        }
    }

    /** Reports something that has an outcome without having run. */
    void report(TestName name, int status, Problem problem) {
        started(name, name);
        note(name, status, problem);
        ended(name);
    }

    /** Frameworks report a container's failure as they do a test's, but without having started it. */
    synchronized void noteOrReport(Object test, TestName name, int status, Problem problem) {
        if (running.containsKey(test)) {
            note(test, status, problem);
        } else {
            report(name, status, problem);
        }
    }

    /** The framework gave up. The tests that were running take the blame, or else the class. */
    void abort(String className, Throwable thrown) {
        Problem problem = Problem.of(thrown);
        synchronized (this) {
            if (running.isEmpty()) {
                report(TestName.ofClass(className), ERRORED, problem);
            }
            for (Object test : new ArrayList<>(running.keySet())) {
                note(test, ERRORED, problem);
                ended(test);
            }
        }
    }

    /** {@code pauseNanos} is the time between the last class and this one, or -1. */
    synchronized void classEnded(long pauseNanos, String retirement, String distrust) throws IOException {
        running.clear();
        record.begin(CLASS_ENDED);
        fields.writeLong(pauseNanos);
        text(retirement == null ? "" : retirement);
        text(distrust == null ? "" : distrust);
        record.send();
    }

    /** Needs no heap. */
    synchronized void outOfMemory() throws IOException {
        pipe.write(outOfMemory);
    }

    private void text(String text) throws IOException {
        int half = MAX_TEXT_CHARS / 2;
        String bounded = text.length() <= MAX_TEXT_CHARS
                ? text
                : text.substring(0, half) + "\n[... " + (text.length() - MAX_TEXT_CHARS) + " characters cut ...]\n"
                        + text.substring(text.length() - half);
        byte[] bytes = bounded.getBytes(StandardCharsets.UTF_8);
        fields.writeInt(bytes.length);
        fields.write(bytes);
    }

    private static final class Running {
        final int key;
        long since;
        int status = PASSED;
        Problem problem = Problem.NONE;

        Running(int key) {
            this.key = key;
        }
    }

    /** A length, a tag and the fields. */
    private final class Record extends ByteArrayOutputStream {
        Record() {
            super(1024);
        }

        void begin(int tag) {
            count = 4;
            write(tag);
        }

        void send() throws IOException {
            for (int i = 0; i < 4; i++) {
                buf[i] = (byte) (count - 4 >>> 24 - 8 * i);
            }
            pipe.write(buf, 0, count);
        }
    }

    private final class Capture extends OutputStream {
        private final int tag;

        Capture(int tag) {
            this.tag = tag;
        }

        @Override
        public void write(int value) throws IOException {
            write(new byte[] {(byte) value}, 0, 1);
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            synchronized (Events.this) {
                for (int done = 0; done < length; done += MAX_OUTPUT_BYTES) {
                    record.begin(tag);
                    record.write(bytes, offset + done, Math.min(length - done, MAX_OUTPUT_BYTES));
                    record.send();
                }
            }
        }
    }
}
