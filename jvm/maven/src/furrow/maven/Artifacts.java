package furrow.maven;

import static furrow.maven.Json.object;

import java.io.File;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.model.Dependency;
import org.apache.maven.project.MavenProject;
import org.eclipse.aether.RepositorySystem;
import org.eclipse.aether.artifact.DefaultArtifact;
import org.eclipse.aether.collection.CollectRequest;
import org.eclipse.aether.repository.RemoteRepository;
import org.eclipse.aether.resolution.ArtifactResult;
import org.eclipse.aether.resolution.DependencyRequest;

/** Resolves and describes artifacts. */
final class Artifacts {
    private Artifacts() {}

    static List<Object> declared(List<Dependency> dependencies) {
        List<Object> described = new ArrayList<>();
        for (Dependency dependency : dependencies) {
            described.add(object(
                    "group", dependency.getGroupId(),
                    "artifact", dependency.getArtifactId(),
                    "version", dependency.getVersion(),
                    "kind", dependency.getType(),
                    "classifier", dependency.getClassifier()));
        }
        return described;
    }

    static List<Object> resolved(Collection<?> artifacts) {
        List<Object> described = new ArrayList<>();
        for (Object each : artifacts) {
            Artifact found = (Artifact) each;
            described.add(describe(found.getGroupId(), found.getArtifactId(), found.getBaseVersion(), found.getFile()));
        }
        return described;
    }

    /** Finds these artifacts and what they need at run time, as the project's own settings allow. */
    static List<Object> resolve(
            RepositorySystem system, MavenSession session, MavenProject project, List<String> coordinates)
            throws Exception {
        List<org.eclipse.aether.graph.Dependency> wanted = new ArrayList<>();
        for (String each : coordinates) {
            wanted.add(new org.eclipse.aether.graph.Dependency(new DefaultArtifact(each), "runtime"));
        }
        List<RemoteRepository> sources = new ArrayList<>(project.getRemoteProjectRepositories());
        sources.addAll(project.getRemotePluginRepositories());
        DependencyRequest request = new DependencyRequest(new CollectRequest(wanted, null, sources), null);

        List<Object> described = new ArrayList<>();
        for (ArtifactResult result :
                system.resolveDependencies(session.getRepositorySession(), request).getArtifactResults()) {
            org.eclipse.aether.artifact.Artifact found = result.getArtifact();
            described.add(describe(found.getGroupId(), found.getArtifactId(), found.getBaseVersion(), found.getFile()));
        }
        return described;
    }

    private static Object describe(String group, String artifact, String version, File file) {
        return object(
                "name", group + ":" + artifact,
                "version", version,
                "file", file == null ? null : file.getAbsolutePath());
    }
}
