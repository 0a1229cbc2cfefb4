package furrow.runner;

import furrow.reset.Observation;
import furrow.reset.Reset;
import java.io.IOException;
import java.util.Map;

/** Runs the test classes that the agent names, one after another, until it closes its pipe. */
public final class Main {
    private final Commands commands;
    private final Events events;
    private final Setup setup;
    private Provider provider;

    private Main(Commands commands, Setup setup, Events events) {
        this.commands = commands;
        this.setup = setup;
        this.events = events;
    }

    /** The arguments name the pipe of commands and the pipe of events. */
    public static void main(String[] pipes) throws IOException {
        Commands commands = new Commands(pipes[0]);
        Setup setup = new Setup(commands);
        Events events = new Events(pipes[1], setup.resets);
        try {
            new Main(commands, setup, events).serve();
        } catch (OutOfMemoryError stillFull) {
            events.outOfMemory();
            Runtime.getRuntime().halt(1);
        } catch (RuntimeException | Error fatal) {
            // Threads that a test left would otherwise keep the JVM up until the time limit.
            fatal.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        System.exit(0);
    }

    private void serve() throws IOException {
        for (Map.Entry<String, String> property : setup.properties.entrySet()) {
            System.setProperty(property.getKey(), property.getValue());
        }
        if (setup.assertions) {
            ClassLoader.getSystemClassLoader().setDefaultAssertionStatus(true);
        }
        provider = Provider.named(setup, events);
        events.captureOutput();
        if (setup.resets) {
            Reset.remember();
        }
        events.ready();

        long lastEnd = 0;
        while (commands.hasMore()) {
            Selection selection = new Selection(commands);
            events.captureOutput();
            long pause = lastEnd == 0 ? -1 : System.nanoTime() - lastEnd;
            if (setup.observes) {
                Observation.beginClass();
            }
            String retirement = run(selection);
            lastEnd = System.nanoTime();
            String distrust = null;
            if (setup.resets) {
                Reset.endClass();
            }
            if (setup.observes) {
                Observation.endClass();
            }
            if (setup.resets) {
                Reset.reset();
                retirement = retirement != null ? retirement : Reset.retirement();
                distrust = Reset.distrust();
            }
            events.classEnded(pause, retirement, distrust);
        }
    }

    /** Gives a reason if this JVM should run nothing more. */
    private String run(Selection selection) {
        try {
            Class<?> type = Class.forName(selection.className, false, ClassLoader.getSystemClassLoader());
            if (!events.isDistrusted()) {
                provider.run(type, selection);
            }
            return null;
        } catch (Throwable thrown) {
            events.abort(selection.className, thrown);
            return "the test framework was stopped by " + thrown.getClass().getName();
        }
    }
}
