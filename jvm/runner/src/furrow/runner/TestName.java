package furrow.runner;

/** How one test, or a container that failed or was skipped, is reported. Empty parts are absent. */
final class TestName {
    final String className;
    final String name;
    final String displayName;
    /** What selects it on the command line. */
    final String method;

    TestName(String className, String name, String displayName, String method) {
        this.className = className;
        this.name = name;
        this.displayName = displayName;
        this.method = method;
    }

    static TestName ofClass(String className) {
        return new TestName(className, "", "", "");
    }

    /** Reads JUnit 3 and 4's {@code method(class)}. Anything else is a container of {@code outer}. */
    static TestName parse(String description, String outer) {
        int open = description.lastIndexOf('(');
        if (open < 0 || !description.endsWith(")")) {
            return new TestName(outer, description.equals(outer) ? "" : description, "", "");
        }
        String name = description.substring(0, open);
        int index = name.indexOf('[');
        String method = index < 0 ? name : name.substring(0, index) + "[*]";
        return new TestName(description.substring(open + 1, description.length() - 1), name, "", method);
    }
}
