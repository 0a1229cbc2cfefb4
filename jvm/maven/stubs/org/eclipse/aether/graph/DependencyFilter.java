package org.eclipse.aether.graph;

public interface DependencyFilter {}
