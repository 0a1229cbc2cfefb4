package org.apache.maven.execution;

import java.util.List;
import java.io.File;

public interface MavenExecutionRequest {
    MavenExecutionRequest setGoals(List<String> goals);

    int getDegreeOfConcurrency();

    File getLocalRepositoryPath();
}
