package furrow.runner;

import java.io.IOException;
import java.util.List;

/** A class to run, and which of its tests. */
final class Selection {
    final String className;

    /** Both hold pairs of expressions: one for the class, then one for the method. */
    private final List<String> include;
    private final List<String> exclude;

    Selection(Commands commands) throws IOException {
        className = commands.text();
        include = commands.list();
        exclude = commands.list();
    }

    boolean isWhole() {
        return include.isEmpty() && exclude.isEmpty();
    }

    boolean selects(String type, String method) {
        return (include.isEmpty() || matches(include, type, method)) && !matches(exclude, type, method);
    }

    private static boolean matches(List<String> pairs, String type, String method) {
        for (int i = 0; i < pairs.size(); i += 2) {
            if (type.matches(pairs.get(i)) && method.matches(pairs.get(i + 1))) {
                return true;
            }
        }
        return false;
    }
}
