package org.junit.jupiter.params.provider;

@java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME)
public @interface CsvSource {
    String[] value();
}
