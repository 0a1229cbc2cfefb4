package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CatalogueTest {
    @ParameterizedTest
    @CsvSource({"spade, 2000", "seeds, 250"})
    void listsPrices(String item, int price) {
        assertEquals(price, Catalogue.priceOf(item));
    }
}
