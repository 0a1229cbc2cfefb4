package furrow.runner.training;

import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

final class JupiterSample {
    private String word;

    static Stream<String> words() {
        return Stream.of("furrow");
    }

    @BeforeEach
    void setUp() {
        word = "furrow";
    }

    @AfterAll
    static void tearDown() {}

    @Test
    void plain() {
        Assertions.assertTrue(word.startsWith("f"));
    }

    @ParameterizedTest
    @MethodSource("words")
    @CsvSource("furrow")
    void parameterized(String expected) {
        Assertions.assertEquals(expected, word);
    }
}
