package furrow.maven;

import static furrow.maven.Json.object;

import java.util.ArrayList;
import java.util.List;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.util.xml.Xpp3Dom;

/** Describes the modules of a build, before any of them is built. */
final class Reactor {
    private Reactor() {}

    static Object describe(MavenSession session) {
        List<Object> projects = new ArrayList<>();
        for (MavenProject project : session.getProjects()) {
            projects.add(object(
                    "id", project.getId(),
                    "group", project.getGroupId(),
                    "artifact", project.getArtifactId(),
                    "source_roots", project.getCompileSourceRoots(),
                    "dependencies", Artifacts.declared(project.getDependencies()),
                    "bindings", bindings(project)));
        }
        return object(
                "goals", session.getGoals(),
                "projects", projects,
                "threads", session.getRequest().getDegreeOfConcurrency(),
                "java_home", System.getProperty("java.home"),
                "local_repository", session.getRequest().getLocalRepositoryPath().getAbsolutePath(),
                "environment", System.getenv());
    }

    private static List<Object> bindings(MavenProject project) {
        List<Object> bindings = new ArrayList<>();
        for (Plugin plugin : project.getBuildPlugins()) {
            for (PluginExecution execution : plugin.getExecutions()) {
                List<String[]> settings = new ArrayList<>();
                if (execution.getConfiguration() != null) {
                    collectLeaves((Xpp3Dom) execution.getConfiguration(), settings);
                }
                bindings.add(object(
                        "plugin", plugin.getArtifactId(),
                        "phase", execution.getPhase(),
                        "goals", execution.getGoals(),
                        "settings", settings));
            }
        }
        return bindings;
    }

    private static void collectLeaves(Xpp3Dom element, List<String[]> leaves) {
        if (element.getValue() != null) {
            leaves.add(new String[] {element.getName(), element.getValue()});
        }
        for (Xpp3Dom child : element.getChildren()) {
            collectLeaves(child, leaves);
        }
    }
}
