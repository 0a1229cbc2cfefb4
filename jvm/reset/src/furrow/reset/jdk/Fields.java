package furrow.reset.jdk;

import furrow.reset.Doubts;
import furrow.reset.Hook;
import java.util.ArrayList;
import java.util.List;

/**
 * Some fields of one class or object. They are saved when they come into use, and after each test
 * class they are either put back or only compared. A class that is never used costs nothing.
 */
final class Fields extends Hook {
    /** In use before there was a state to go back to. Null from then on. */
    private static List<Fields> early = new ArrayList<>();

    private static final List<Slot> RESTORED = new ArrayList<>();
    private static final List<Slot> WATCHED = new ArrayList<>();
    private static final List<String> REASONS = new ArrayList<>();

    /** The class whose statics these are, or null for the fields of each receiver that is hooked. */
    private final String owner;

    private final String paths;
    /** Why a change retires the JVM, or null if it is undone. */
    private final String reason;

    private boolean saved;

    /** {@code paths} are those of {@link Slot#at}, with spaces between them. */
    Fields(String owner, String paths, String reason) {
        this.owner = owner;
        this.paths = paths;
        this.reason = reason;
    }

    static void remember() {
        List<Fields> waiting;
        synchronized (Fields.class) {
            waiting = early;
            early = null;
        }
        for (Fields fields : waiting) {
            fields.saveStatics();
        }
    }

    static synchronized void restore() {
        for (int i = 0; i < RESTORED.size(); i++) {
            try {
                RESTORED.get(i).restore();
            } catch (Throwable failure) {
                Doubts.retire("left state in the JDK that could not be restored: " + failure);
            }
        }
        for (int i = 0; i < WATCHED.size(); i++) {
            if (WATCHED.get(i).changed()) {
                Doubts.retire(REASONS.get(i));
            }
        }
    }

    /** A change to {@code slot} is undone if {@code reason} is null, and otherwise retires the JVM. */
    static synchronized void track(Slot slot, String reason) {
        if (reason == null) {
            RESTORED.add(slot);
        } else {
            WATCHED.add(slot);
            REASONS.add(reason);
        }
    }

    @Override
    protected Object run(Object result, Object[] arguments) {
        if (owner == null) {
            save(arguments[0]);
        } else {
            saveStatics();
        }
        return result;
    }

    synchronized void saveStatics() {
        if (saved) {
            return;
        }
        synchronized (Fields.class) {
            if (early != null) {
                early.add(this);
                return;
            }
        }
        saved = true;
        save(Origin.jdkClass(owner));
    }

    void save(Object base) {
        for (int start = 0, end; start < paths.length(); start = end + 1) {
            end = paths.indexOf(' ', start);
            end = end < 0 ? paths.length() : end;
            try {
                Slot slot = Slot.at(base, paths.substring(start, end));
                if (slot != null) {
                    track(slot, reason);
                }
            } catch (IllegalStateException unknown) {
                Class<?> type = base instanceof Class ? (Class<?>) base : base.getClass();
                Doubts.retire("used " + type.getName() + ", which in this JDK has " + unknown.getMessage());
            }
        }
    }
}
