package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class TaxTest {
    @Test
    void isAddedToTheTotal() {
        System.setProperty("shop.tax", "20");
        assertEquals(2400, new Order("spade").total());
    }
}
