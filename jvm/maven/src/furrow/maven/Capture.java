package furrow.maven;

import static furrow.maven.Json.object;

import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import javax.inject.Inject;
import javax.inject.Named;
import javax.inject.Singleton;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.execution.MojoExecutionEvent;
import org.apache.maven.execution.MojoExecutionListener;
import org.apache.maven.execution.ProjectExecutionEvent;
import org.apache.maven.execution.ProjectExecutionListener;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.project.MavenProject;
import org.eclipse.aether.RepositorySystem;

/**
 * A core extension that tells furrow of each step of a build, and keeps Surefire from running.
 *
 * <p>After each event it obeys orders until furrow says {@code proceed}. The locks keep the
 * threads of a parallel build from talking at once.
 */
@Named
@Singleton
public final class Capture extends AbstractMavenLifecycleParticipant
        implements MojoExecutionListener, ProjectExecutionListener {
    private static final List<String> PACKAGING_PHASES = Arrays.asList("prepare-package", "package");

    private final Channel channel = new Channel();
    private final Set<String> unpackaged = new HashSet<>();
    private final RepositorySystem repositories;

    @Inject
    public Capture(RepositorySystem repositories) {
        this.repositories = repositories;
    }

    @Override
    public synchronized void afterProjectsRead(MavenSession session) {
        channel.send("reactor", Reactor.describe(session));
        obey(session, session.getProjects().get(0), null);
    }

    @Override
    public synchronized void beforeProjectLifecycleExecution(ProjectExecutionEvent event) {
        if (unpackaged.contains(event.getProject().getId())) {
            event.getExecutionPlan().removeIf(step -> PACKAGING_PHASES.contains(step.getLifecyclePhase()));
        }
    }

    @Override
    public synchronized void beforeMojoExecution(MojoExecutionEvent event) throws MojoExecutionException {
        MojoExecution step = event.getExecution();
        boolean runsTests = step.getArtifactId().equals("maven-surefire-plugin") && step.getGoal().equals("test");
        Surefire surefire = runsTests ? new Surefire(event) : null;
        channel.send("step", object(
                "project", event.getProject().getId(),
                "module", event.getProject().getArtifactId(),
                "execution", step.getExecutionId(),
                "version", step.getVersion(),
                "goal", step.getGoal(),
                "phase", step.getLifecyclePhase(),
                "surefire", runsTests ? surefire.parameters() : null));
        if (!obey(event.getSession(), event.getProject(), surefire)) {
            throw new MojoExecutionException("There are test failures.");
        }
        if (runsTests) {
            surefire.skip();
        }
    }

    /** Waits while the tests run, since they may need a server that a plugin started in this JVM. */
    @Override
    public synchronized void afterSessionEnd(MavenSession session) {
        channel.send("ended", object("failed", session.getResult().hasExceptions()));
        obey(session, null, null);
    }

    /** Returns whether the build may go on. */
    private boolean obey(MavenSession session, MavenProject project, Surefire surefire) {
        while (true) {
            List<String> line = channel.receive();
            String order = line.get(0);
            List<String> arguments = line.subList(1, line.size());
            if (order.equals("proceed") || order.equals("stop")) {
                return order.equals("proceed");
            }
            try {
                channel.send("answer", carryOut(order, arguments, session, project, surefire));
            } catch (Exception | LinkageError failure) {
                String message = failure.getMessage();
                channel.send("refusal", message == null ? failure.toString() : message);
            }
        }
    }

    private Object carryOut(
            String order, List<String> arguments, MavenSession session, MavenProject project, Surefire surefire)
            throws Exception {
        switch (order) {
            case "set-goals":
                session.getRequest().setGoals(arguments);
                return null;
            case "leave-unpackaged":
                unpackaged.addAll(arguments);
                return null;
            case "resolve":
                return Artifacts.resolve(repositories, session, project, arguments);
            case "inspect-surefire":
                return surefire.inspect();
            case "split-modules":
                return surefire.splitModules(arguments.get(0));
            case "list-jvm-flags":
                return ManagementFactory.getRuntimeMXBean().getInputArguments();
            default:
                throw new IllegalArgumentException("unknown order " + order);
        }
    }

    @Override
    public void afterMojoExecutionSuccess(MojoExecutionEvent event) {}

    @Override
    public void afterExecutionFailure(MojoExecutionEvent event) {}

    @Override
    public void beforeProjectExecution(ProjectExecutionEvent event) {}

    @Override
    public void afterProjectExecutionSuccess(ProjectExecutionEvent event) {}

    @Override
    public void afterProjectExecutionFailure(ProjectExecutionEvent event) {}
}
