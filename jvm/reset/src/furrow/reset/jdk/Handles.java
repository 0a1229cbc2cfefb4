package furrow.reset.jdk;

import furrow.reset.Doubts;
import furrow.reset.Hook;
import furrow.reset.Internals;
import java.lang.invoke.MethodType;
import java.net.SocketImpl;
import java.nio.channels.Channel;
import java.nio.channels.FileLock;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;

/**
 * The sockets, selectors, file locks, child processes and virtual threads that a class has made.
 * What the end of a JVM would release is closed; the rest must have ended.
 */
final class Handles extends Hook {
    /** {@code NioSocketImpl.ST_CLOSED}. */
    private static final int SOCKET_CLOSED = 5;

    private static final int FIRST_SWEEP = 64;

    private static List<Object> made = new ArrayList<>();
    private static int nextSweep = FIRST_SWEEP;

    static void addHooks() {
        Hook hook = new Handles()
                .onReturn("sun/nio/ch/NioSocketImpl", "<init>")
                .onReturn("sun/nio/ch/SocketChannelImpl", "<init>")
                .onReturn("sun/nio/ch/ServerSocketChannelImpl", "<init>")
                .onReturn("sun/nio/ch/DatagramChannelImpl", "<init>")
                .onReturn("sun/nio/ch/SelectorImpl", "<init>")
                .onReturn("sun/nio/ch/FileLockImpl", "<init>")
                .onReturn("java/lang/ProcessImpl", "<init>");
        if (Inventory.RELEASE >= 19) {
            hook.onReturn("java/lang/ThreadBuilders", "newVirtualThread(");
        }
    }

    @Override
    protected Object run(Object result, Object[] arguments) {
        add(result instanceof Thread ? result : arguments[0]);
        return result;
    }

    /** What was opened before the first class belongs to the runner or to an agent. */
    static synchronized void remember() {
        made.clear();
    }

    /** Names a process or virtual thread that is still running, or gives null. */
    static synchronized String activity() {
        for (int i = 0; i < made.size(); i++) {
            Object handle = made.get(i);
            if (handle instanceof Process && ((Process) handle).isAlive()) {
                return "left a child process running";
            } else if (handle instanceof Thread && ((Thread) handle).isAlive() && !Threads.isService((Thread) handle)) {
                return "left a virtual thread running";
            }
        }
        return null;
    }

    static void close() {
        for (Object handle : takeAll()) {
            try {
                if (!hasEnded(handle)) {
                    close(handle);
                }
            } catch (Throwable failure) {
                Doubts.retire("left a socket or file lock that could not be closed: " + failure);
            }
        }
    }

    private static synchronized Object[] takeAll() {
        Object[] handles = made.toArray();
        made.clear();
        nextSweep = FIRST_SWEEP;
        return handles;
    }

    private static synchronized void add(Object handle) {
        made.add(handle);
        if (made.size() >= nextSweep) {
            List<Object> live = new ArrayList<>();
            for (Object known : made) {
                if (!hasEnded(known)) {
                    live.add(known);
                }
            }
            made = live;
            nextSweep = Math.max(FIRST_SWEEP, 2 * live.size());
        }
    }

    private static boolean hasEnded(Object handle) {
        if (handle instanceof Process) {
            return !((Process) handle).isAlive();
        } else if (handle instanceof Thread) {
            return ((Thread) handle).getState() == Thread.State.TERMINATED;
        } else if (handle instanceof Channel) {
            return !((Channel) handle).isOpen();
        } else if (handle instanceof SocketImpl) {
            return Internals.UNSAFE.getInt(handle, Slot.offsetOf(handle, "state")) == SOCKET_CLOSED;
        } else if (handle instanceof Selector) {
            return !((Selector) handle).isOpen();
        }
        return !((FileLock) handle).isValid();
    }

    private static void close(Object handle) throws Throwable {
        if (handle instanceof FileLock) {
            ((FileLock) handle).acquiredBy().close();
        } else if (handle instanceof SocketImpl) {
            Internals.LOOKUP.bind(handle, "close", MethodType.methodType(void.class)).invokeExact();
        } else if (handle instanceof AutoCloseable) {
            ((AutoCloseable) handle).close();
        }
    }
}
