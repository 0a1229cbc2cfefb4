package furrow.runner;

import java.io.PrintWriter;
import java.io.StringWriter;

/** An exception as text. Describing one runs the test's code, which may throw in turn. */
final class Problem {
    static final Problem NONE = because("");

    final String kind;
    final String message;
    final String trace;

    private Problem(String kind, String message, String trace) {
        this.kind = kind;
        this.message = message == null ? "" : message;
        this.trace = trace;
    }

    static Problem because(String reason) {
        return new Problem("", reason, "");
    }

    static Problem of(Throwable thrown) {
        if (thrown == null) {
            return NONE;
        }
        String kind = thrown.getClass().getName();
        try {
            StringWriter trace = new StringWriter();
            thrown.printStackTrace(new PrintWriter(trace));
            return new Problem(kind, thrown.getMessage(), trace.toString());
        } catch (RuntimeException | LinkageError | StackOverflowError | AssertionError broken) {
            String message = "(describing it threw " + broken.getClass().getName() + ")";
            StringBuilder trace = new StringBuilder(kind + ": " + message + "\n");
            for (StackTraceElement frame : thrown.getStackTrace()) {
                trace.append("\tat ").append(frame).append('\n');
            }
            return new Problem(kind, message, trace.toString());
        }
    }

    /** An assertion's failure is told apart from any other exception. */
    static int statusOf(Throwable thrown) {
        return thrown instanceof AssertionError ? Events.FAILED : Events.ERRORED;
    }
}
