package furrow.runner.training;

import org.junit.Assert;
import org.junit.Test;

/** JUnit 4 needs it to be public. */
public final class Junit4Sample {
    @Test
    public void plain() {
        Assert.assertEquals("Junit4Sample", getClass().getSimpleName());
    }
}
