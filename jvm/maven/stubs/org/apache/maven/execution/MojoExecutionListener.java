package org.apache.maven.execution;

import org.apache.maven.plugin.MojoExecutionException;

public interface MojoExecutionListener {
    void beforeMojoExecution(MojoExecutionEvent event) throws MojoExecutionException;

    void afterMojoExecutionSuccess(MojoExecutionEvent event);

    void afterExecutionFailure(MojoExecutionEvent event);
}
