package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class SaleTest {
    @Test
    void lowersEveryPrice() {
        Catalogue.discount(10);
        assertEquals(2025, new Order("spade", "seeds").total());
    }
}
