//! `--changed` on a farm, whose agents may have the files at other paths.

#[path = "../changed_project/mod.rs"]
mod changed_project;

use changed_project::{Shop, expect_reasons, reasons};

use crate::agent_support::{confined_agent, confinements};
use crate::harness::{Farm, Server};

#[test]
fn what_agents_observe_decides_what_is_sent_next() {
    let farm = Farm::start();
    for confinement in confinements() {
        let _agent = Server::spawn(confined_agent(&farm, confinement));
        let shop = Shop::new(&["small"], 17, "junit5");
        let changed = || farm.run(&shop.corpus, &["--changed", "--send", "*.txt"]);
        shop.write("other.txt", "");
        farm.run(&shop.corpus, &["--send", "*.txt"]).expect_clean();
        expect_reasons(&changed().expect_clean(), &[]);

        shop.edit(&[("return 1", "return 2")]);
        shop.write("prices.txt", "right");
        let expected = [
            ("CartTest", "shop.Cart.total changed"),
            ("FileTest", "the file prices.txt is new"),
        ];
        expect_reasons(&changed().expect_clean(), &expected);
        expect_reasons(&changed().expect_clean(), &[]);

        shop.write("classes/data/rate.txt", "second");
        shop.write("prices.txt", "wrong");
        let expected = [
            ("FileTest", "the file prices.txt changed"),
            ("ResourceTest", "the resource data/rate.txt changed"),
        ];
        expect_reasons(&changed().expect_status(1), &expected);

        let here = shop.changed(&["--test", "Cart*"]).expect_clean();
        assert_eq!(
            reasons(&here)["CartTest"],
            "--farm or a setting for it changed"
        );
    }
}
