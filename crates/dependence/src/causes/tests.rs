//! The grouping on leads that are made up. `cli/tests/causes.rs` has real ones.

use fastrand::Rng;

use super::*;

fn lead(class: &str, suspects: Vec<Suspect>) -> Lead {
    Lead {
        class: class.to_owned(),
        suspects,
        ..Lead::default()
    }
}

#[test]
fn classes_that_ran_a_method_and_passed_clear_it() {
    let suspect = |id| Suspect {
        id,
        prior: -30,
        exposure: 10,
        nearness: 0,
    };
    let leads = [lead("A", vec![suspect(1)]), lead("B", vec![suspect(2)])];
    let failed = [2, 1].map(|tests| FailedClass {
        tests,
        leads: &leads,
    });
    for (cleared, blamed) in [(1, "B"), (2, "A")] {
        let mut background = Background::default();
        background.alibis.insert(cleared, 5);
        let groups = group(&failed, &background);
        assert_eq!((groups[0].cause, groups[0].members.len()), (blamed, 2));
    }
}

#[test]
fn any_leads_put_each_class_under_one_of_its_own() {
    let rng = &mut Rng::with_seed(1);
    let any_lead = |rng: &mut Rng| {
        let range = rng.choice([-50..=50, i16::MIN..=i16::MAX]).unwrap();
        let suspects = (0..rng.usize(..4)).map(|_| Suspect {
            id: rng.u32(..3),
            prior: rng.i16(range.clone()),
            exposure: rng.i16(range.clone()),
            nearness: rng.i16(range.clone()),
        });
        let suspects = suspects.collect();
        lead(&rng.char('A'..='E').to_string(), suspects)
    };
    for _ in 0..500 {
        let leads = [(); 8].map(|()| Vec::from_iter((0..rng.usize(..5)).map(|_| any_lead(rng))));
        let failed = leads.each_ref().map(|leads| FailedClass {
            tests: rng.usize(..100),
            leads,
        });
        let mut grouped = Vec::new();
        for group in group(&failed, &Background::default()) {
            for (member, lead) in group.members {
                assert!(lead.class == group.cause && leads[member].contains(lead));
                grouped.push(member);
            }
        }
        grouped.sort_unstable();
        let has_suspects = |&it: &usize| leads[it].iter().any(|it| !it.suspects.is_empty());
        assert_eq!(grouped, Vec::from_iter((0..8).filter(has_suspects)));
    }
}
