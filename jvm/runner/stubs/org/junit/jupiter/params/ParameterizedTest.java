package org.junit.jupiter.params;

@java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME)
public @interface ParameterizedTest {}
