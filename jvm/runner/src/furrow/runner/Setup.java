package furrow.runner;

import java.io.IOException;
import java.util.List;
import java.util.Map;

/** The settings of the suite that this JVM serves. */
final class Setup {
    final boolean observes;
    final boolean resets;
    final boolean assertions;
    final Map<String, String> properties;
    final String provider;
    final List<String> groups;
    final List<String> excludedGroups;
    final List<String> engines;
    final List<String> excludedEngines;
    final List<String> listeners;
    final Map<String, String> parameters;

    Setup(Commands commands) throws IOException {
        observes = commands.flag();
        resets = commands.flag();
        assertions = commands.flag();
        properties = commands.map();
        provider = commands.text();
        groups = commands.list();
        excludedGroups = commands.list();
        engines = commands.list();
        excludedEngines = commands.list();
        listeners = commands.list();
        parameters = commands.map();
    }
}
